# Everything that the playbooks install. Python's and npm's packages are in ../locks/. `make lock` writes Python's.

# A source is a URL, or a package's path within the conda-forge channel. A program's packages are merged.
programs:
  uv:
    - source: linux-64/uv-0.12.3-h2112641_0.conda
      sha256: 410c17d08b085439e9d486c9e5624a198740a219f6e7fbb4535517d7a5d545f2
    - &libgcc
      source: linux-64/libgcc-16.2.0-ha9f2e26_7.conda
      sha256: e031634c3a928f9594eba868bc46ef5230d6571a364a0c63215b06c4563bfcea
    - &libstdcxx
      source: linux-64/libstdcxx-16.2.0-h934c35e_7.conda
      sha256: fa7018298629fc429971fffd6ecba3d27a7b02e4e890d6a93ea01ffebe8cb745
  minio:
    - source: linux-64/minio-server-2025.01.20.14.49.07-hbcca054_1.conda
      sha256: 64ec235861580506d91aea596e7459afe2587322567246a35b247318606db43b
  mc:
    - source: linux-64/minio-client-2025.08.13.08.35.41-hfc2019e_0.conda
      sha256: 5dc8fdb7306c97d7243328350cc43b44a7f4e1c08b3d0bf22df18d3adb476c39
  node:
    - source: linux-64/nodejs-24.16.0-h3d65ac4_0.conda
      sha256: a29ceb68173908a975fe5661b187b916be549bf89aa1b503d833333201a73b7e
    - &libzlib
      source: linux-64/libzlib-1.3.2-h25fd6f3_3.conda
      sha256: eb8a0db0aa570124f7d2a93d7c7f596e3390df5e047818d873baad32985fc736
    - source: linux-64/libuv-1.52.1-h280c20c_1.conda
      sha256: 67761d0206f84140047a367eaf9befe03a7e157a29ee25aee0047b40801cc6b6
    - source: linux-64/libbrotlidec-1.2.1-ha411449_0.conda
      sha256: 4b4bda6f70ad511bdff95fdd958dca74b6e0534ae335ddcb1d8c6569774d2429
    - source: linux-64/libbrotlienc-1.2.1-h018ffa1_0.conda
      sha256: 61974cf9bb07115ed6725dacf83d0d985443d78dd123cc4f2758856fda5376ec
    - source: linux-64/libbrotlicommon-1.2.1-h39a168f_0.conda
      sha256: 8eccfbfdb8ecba32eabfb6ee92f70e818e5f3a35a01c507f7b6bd56e00e4c617
    - source: linux-64/c-ares-1.34.8-hebe6cf0_2.conda
      sha256: 9c37cc233238adf366ea75b0e845662a5be07ceadf62e458183516369340274b
    - source: linux-64/libnghttp2-1.68.1-h74cf4be_1.conda
      sha256: 11a2f54a6f391e25738bce0023e6ef499600147bbcf21c1fa69d2e251b03cc6a
    - source: linux-64/libsqlite-3.54.1-h13e7031_0.conda
      sha256: 07b3c98282022f05781122d073f84e944bfb4299946e8457ece3ce6c384ff78e
    - source: linux-64/zstd-1.5.7-hb78ec9c_7.conda
      sha256: 47d682b9f6d6ec9eb1a6e6c3e75ea6273e899e78fb7fc59f81d39745009fbc60
    - &openssl
      source: linux-64/openssl-3.6.5-h781a0a9_0.conda
      sha256: 9c1533f1cf784f0e250919c0c9762d0b0e6bc727a79290ffb7cea1ceca1d038c
    - source: linux-64/icu-78.3-py310h44b86e0_2.conda
      sha256: 9f07834f0c546ab14d885ce0366285f61f44e326c0edd1fc63b8294e113ae432
    - *libgcc
    - *libstdcxx
  # For Open WebUI, which does not run on Debian's Python 3.13.
  python:
    - source: linux-64/python-3.11.17-h5f976f7_2_cpython.conda
      sha256: 4429baf50718406938c256b8b65bc4fbbaeb9b1513ba161f618908f302cc03e3
    - source: linux-64/bzip2-1.0.8-hda65f42_10.conda
      sha256: 1a0d382c515ebf55f8ee1f38c8b81bc95af5c2acc42ad53b66bc5df932032f96
    - source: linux-64/libexpat-2.8.5-hd2095e1_0.conda
      sha256: 6de73033a7c5f712c9c5a54124e4581e025691029835e5bceaf10a333a7e7bc0
    - source: linux-64/libffi-3.7.0-h81df57d_1.conda
      sha256: c8c7583ef063bc3c430f1d48298e5ad24f796a35c22ed5b14183325825a61106
    - source: linux-64/liblzma-5.8.3-hb03c661_1.conda
      sha256: 9787df8c22a59c9a70d3e5a10db9ad663485e75e9ccc3f09bd092cb7b95e0dab
    - source: linux-64/libsqlite-3.54.1-h0737f62_100.conda
      sha256: 107ba2f9134b45a6fdaf8d2485f432e3a643fdfaf711a325d0c9139b580b3523
    - *libzlib
    - *openssl
  # For hosts with no GPU. It is the newest that conda-forge has.
  ollama:
    - source: linux-64/ollama-0.24.0-cpu_hacd46da_0.conda
      sha256: e392b5db5354c3e8870faf8585141b164b55049af3cbd5cc3bbfe4c30bac35a9
    - *libgcc
    - *libstdcxx
  ollama_gpu:
    - source: https://github.com/ollama/ollama/releases/download/v0.32.15/ollama-linux-amd64.tar.zst
      sha256: 50539c5fe9bf85887733355098dcdb266b433cb8c73fa180713417e9ed6e42bb
  # Debian's own is series 550, which knows no RTX 50 card. Series 580 is the last that also knows Maxwell to Volta.
  nvidia_driver:
    - source: https://download.nvidia.com/XFree86/Linux-x86_64/580.178.04/NVIDIA-Linux-x86_64-580.178.04.run
      sha256: 5975a86ee45bffcb626f51ae33d1169b108186a2ea47ad651e72f13fa4b6d6f9
  qdrant:
    - source: https://github.com/qdrant/qdrant/releases/download/v1.19.0/qdrant-x86_64-unknown-linux-musl.tar.gz
      sha256: 9ec667456443463eee390e43cd36988af6b730c6db807b4e39f57c303d0264a3

# These follow the release's own updates, and apt checks Debian's signatures.
debian:
  release: trixie
  postgres: "17"
  packages:
    apt: [python3-apt]
    backup: [age]
    firewall: [nftables]
    flowise: [postgresql-17, python3-psycopg]
    # The driver is built for the newest headers, so the newest kernel comes with them.
    gpu: [linux-image-amd64, linux-headers-amd64, build-essential, dkms, zstd]
    logs: [rsyslog, rsyslog-gnutls]
    mirror: [chrony, nginx]
    mirror_cache: [apt-cacher-ng]
    proxy: [nginx]
    queue: [rabbitmq-server]
    registry: [nginx, postgresql-17, python3-psycopg]
    runner: [bubblewrap]
    time: [systemd-timesyncd]
