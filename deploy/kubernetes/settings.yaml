apiVersion: v1
kind: ConfigMap
metadata:
  name: trtfarm
data:
  TRTFARM_CACHE_SIZE: 20GiB
  TRTFARM_DRAIN_TIMEOUT: 5m # A worker's terminationGracePeriodSeconds must be longer.
  TRTFARM_LOG_FORMAT: json
  TMPDIR: /var/lib/trtfarm
