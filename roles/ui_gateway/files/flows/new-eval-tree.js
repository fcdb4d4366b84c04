const resources = { max_requests: whole($requests, "the most requests"), max_parallel_workers: whole($workers, "the workers") };
return await begun({ mode: "v2", ...entrants($model, $rivals, $benchmarks), resources });
