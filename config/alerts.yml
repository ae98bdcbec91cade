# Prometheus alert rules for visaged. They expect a scrape job named "visaged".
groups:
  - name: visaged
    rules:
      - alert: VisagedDown
        expr: up{job="visaged"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "visaged on {{ $labels.instance }} cannot be scraped."

      - alert: VisagedUnhealthy
        expr: visaged_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A process of visaged on {{ $labels.instance }} is not working. /healthz says which."

      - alert: VisagedProcessRestarting
        expr: increase(visaged_process_restarts_total[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "Process {{ $labels.process }} keeps dying or hanging."

      - alert: VisagedCameraDown
        expr: visaged_camera_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Camera {{ $labels.camera }} is down. The log says why."

      - alert: VisagedCameraFlapping
        expr: increase(visaged_camera_reconnects_total[30m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} keeps losing its connection."

      - alert: VisagedSubstreamDown
        expr: visaged_camera_substream_up == 0 and visaged_camera_up == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The substream of camera {{ $labels.camera }} is down, which costs CPU."

      - alert: VisagedCameraFault
        expr: visaged_camera_fault == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} is up, but has the fault {{ $labels.fault }}. Run visaged doctor."

      - alert: VisagedSpoof
        expr: increase(visaged_spoofs_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "A photo or a screen was shown to camera {{ $labels.camera }}."

      - alert: VisagedModelMissing
        expr: visaged_model_missing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "visaged on {{ $labels.instance }} runs without its {{ $labels.model }} model. Run visaged doctor."

      - alert: VisagedFramesDamaged
        expr: >
          rate(visaged_frames_dropped_total{reason="damaged"}[10m])
          / ignoring (reason) rate(visaged_frames_received_total[10m]) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the frames of camera {{ $labels.camera }} are damaged."

      - alert: VisagedOverloaded
        expr: avg_over_time(visaged_analysis_rate_ratio[10m]) < 0.7
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "For want of CPU, camera {{ $labels.camera }} is analysed less often than it is set to be."

      - alert: VisagedSheddingFrames
        expr: rate(visaged_frames_dropped_total{reason="overload"}[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "For want of CPU, frames of camera {{ $labels.camera }} are dropped, so visits may be missed."

      - alert: VisagedJournalUnwritable
        expr: visaged_journal_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The journal on {{ $labels.instance }} cannot be written. Is the disk full?"

      - alert: VisagedJournalDamaged
        expr: visaged_journal_damaged == 1
        labels: {severity: warning}
        annotations:
          summary: "The journal on {{ $labels.instance }} was damaged. The log says what was saved. Check the disk."

      - alert: VisagedSinkDown
        expr: visaged_sink_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Sink {{ $labels.sink }} is failing. Its events wait in the journal."

      - alert: VisagedGalleryStale
        expr: visaged_gallery_current == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The cameras on {{ $labels.instance }} do not have the latest gallery. The log says why."

      - alert: VisagedReloadRefused
        expr: visaged_settings_current == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The settings on {{ $labels.instance }} were refused, and the next restart will fail."
