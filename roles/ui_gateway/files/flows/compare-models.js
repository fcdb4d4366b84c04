return await begun({ mode: "compare", ...entrants($model, $rivals, $benchmarks) });
