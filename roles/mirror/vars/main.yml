mirror_apt_port: 3143
mirror_devpi_port: 3140
mirror_devpi_index: http://127.0.0.1:{{ mirror_devpi_port }}/root/pypi
# It is set once, when devpi makes its folder, and is of use on the mirror's loopback alone.
mirror_devpi_password: "{{ lookup('vault', 'lasting_key', 'devpi').private | hash('sha256') }}"
# The upstream's list of all projects is slow to fetch, and a site's own index may have none.
mirror_devpi_settings:
  mirror_no_project_list: true
  mirror_url: "{{ cluster.mirror.pypi_upstream or mirror_index.json.result.mirror_url }}"

mirror_way_out: >-
  {{
    dict(['SSL_CERT_FILE', 'REQUESTS_CA_BUNDLE'] | product(['/etc/ssl/certs/ca-certificates.crt']))
    | combine(dict(['http_proxy', 'https_proxy'] | product([cluster_proxy])) if cluster_proxy else {})
  }}
mirror_proxy_authority: >-
  {{
    lookup('file', [cluster_file | dirname, cluster.mirror.proxy.ca_file] | path_join)
    if cluster.mirror.proxy and cluster.mirror.proxy.ca_file else ''
  }}

mirror_bundle: "{{ payload.programs.packages.folder if cluster.network.air_gapped else '' }}"
mirror_stock_urls: "{{ dict(mirror_stock.stdout_lines | map('split')) }}"
mirror_upstreams:
  debian: >-
    {{
      'file:' ~ mirror_bundle ~ '/debian' if mirror_bundle
      else cluster.mirror.apt_upstream or mirror_stock_urls.get(debian.release, '')
    }}
  security: >-
    {{
      'file:' ~ mirror_bundle ~ '/debian-security' if mirror_bundle
      else cluster.mirror.apt_security_upstream or mirror_stock_urls.get(debian.release ~ '-security', '')
    }}

mirror_python_names: "{{ mirror_python_packages | map('lower') | map('regex_replace', '[-_.]+', '-') | unique | sort }}"
mirror_service_python_names: >-
  {{ mirror_service_python_packages | map('lower') | map('regex_replace', '[-_.]+', '-') | difference(mirror_python_names) | sort }}
