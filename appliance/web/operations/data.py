from appliance.registry import datasets, pull, raw_uploads, registering
from appliance.schema.policy import HumanRole
from appliance.web.operation import Operation

_IMPORTERS: tuple[HumanRole, ...] = ("operator", "data_steward")

OPERATIONS = (
    Operation("GET", "/bundles", "viewer", datasets.list_bundles),
    Operation("GET", "/bundles/{name}", "viewer", datasets.show_bundle),
    Operation("POST", "/bundle-checks", "viewer", datasets.verify_bundles),
    Operation("POST", "/bundles/{name}/key", _IMPORTERS, registering.set_key),
    Operation("POST", "/bundles/{name}/{version}/key", _IMPORTERS, registering.bundle_key),
    Operation("POST", "/uploads", _IMPORTERS, registering.upload_slot),
    Operation("POST", "/index-key", _IMPORTERS, registering.site_key),
    Operation("POST", "/index-uploads", _IMPORTERS, registering.index_slot),
    Operation("POST", "/bundles", _IMPORTERS, registering.register),
    Operation("POST", "/raw-uploads", _IMPORTERS, raw_uploads.open_upload),
    Operation("POST", "/raw-uploads/{upload_id}/trial", _IMPORTERS, raw_uploads.try_upload),
    Operation("POST", "/raw-uploads/{upload_id}/import", _IMPORTERS, raw_uploads.import_upload),
    Operation("GET", "/pulls/{fingerprint}", _IMPORTERS, pull.pulled_before),
    Operation("POST", "/pulls", "data_steward", pull.pull_key),
)
