from appliance.papers import collection, similar
from appliance.papers.limits import MAX_BYTES
from appliance.web.operation import Operation

OPERATIONS = (
    Operation("GET", "/papers", "viewer", collection.listed),
    Operation("POST", "/papers", "operator", collection.add, MAX_BYTES),
    Operation("GET", "/paper", "viewer", collection.show),
    Operation("POST", "/paper-removals", "operator", collection.remove),
    Operation("POST", "/paper-embeddings", "operator", collection.embed),
    Operation("POST", "/paper-searches", "viewer", collection.search),
    Operation("GET", "/runs/{run_id}/similar", "viewer", similar.similar),
)
