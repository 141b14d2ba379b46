"""`trtfarm serve`: the HTTP API, the dashboard and the metrics, as a thin skin over the farm's own backend."""
