# For `promtool test rules`. In each case the first series must raise the alert, and the second must not.
rule_files: [../../config/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{instance="a",job="visaged"}', values: 0x40}
      - {series: 'up{instance="b",job="visaged"}', values: 1x28 0 1x11}
    alert_rule_test:
      - alertname: VisagedDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: a, job: visaged, severity: critical}
            exp_annotations:
              summary: "visaged on a cannot be scraped."
  - interval: 1m
    input_series:
      - {series: 'visaged_healthy{instance="a"}', values: 0x40}
      - {series: 'visaged_healthy{instance="b"}', values: 1x28 0 1x11}
    alert_rule_test:
      - alertname: VisagedUnhealthy
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: "A process of visaged on a is not working. /healthz says which."
  - interval: 1m
    input_series:
      - {series: 'visaged_process_restarts_total{process="worker-1"}', values: 0+1x40}
      - {series: 'visaged_process_restarts_total{process="side"}', values: 0x20 1x20}
    alert_rule_test:
      - alertname: VisagedProcessRestarting
        eval_time: 30m
        exp_alerts:
          - exp_labels: {process: worker-1, severity: warning}
            exp_annotations:
              summary: "Process worker-1 keeps dying or hanging."
  - interval: 1m
    input_series:
      - {series: 'visaged_camera_up{camera="door"}', values: 0x40}
      - {series: 'visaged_camera_up{camera="yard"}', values: 1x28 0x11}
    alert_rule_test:
      - alertname: VisagedCameraDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {camera: door, severity: critical}
            exp_annotations:
              summary: "Camera door is down. The log says why."
  - interval: 1m
    input_series:
      - {series: 'visaged_camera_reconnects_total{camera="door"}', values: 0+1x40}
      - {series: 'visaged_camera_reconnects_total{camera="yard"}', values: 0x20 2x20}
    alert_rule_test:
      - alertname: VisagedCameraFlapping
        eval_time: 30m
        exp_alerts:
          - exp_labels: {camera: door, severity: warning}
            exp_annotations:
              summary: "Camera door keeps losing its connection."
  - interval: 1m
    input_series:
      - {series: 'visaged_camera_substream_up{camera="door"}', values: 0x40}
      - {series: 'visaged_camera_substream_up{camera="yard"}', values: 0x40}
      - {series: 'visaged_camera_up{camera="door"}', values: 1x40}
      - {series: 'visaged_camera_up{camera="yard"}', values: 0x40}
    alert_rule_test:
      - alertname: VisagedSubstreamDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {camera: door, severity: warning}
            exp_annotations:
              summary: "The substream of camera door is down, which costs CPU."
  - interval: 1m
    input_series:
      - {series: 'visaged_camera_fault{camera="door",fault="distorted"}', values: 0x20 1x20}
      - {series: 'visaged_camera_fault{camera="yard",fault="distorted"}', values: 0x40}
    alert_rule_test:
      - alertname: VisagedCameraFault
        eval_time: 30m
        exp_alerts:
          - exp_labels: {camera: door, fault: distorted, severity: warning}
            exp_annotations:
              summary: "Camera door is up, but has the fault distorted. Run visaged doctor."
  - interval: 1m
    input_series:
      - {series: 'visaged_spoofs_total{camera="door"}', values: 0x28 1x11}
      - {series: 'visaged_spoofs_total{camera="yard"}', values: 0x9 1x30}
    alert_rule_test:
      - alertname: VisagedSpoof
        eval_time: 30m
        exp_alerts:
          - exp_labels: {camera: door, severity: critical}
            exp_annotations:
              summary: "A photo or a screen was shown to camera door."
  - interval: 1m
    input_series:
      - {series: 'visaged_model_missing{instance="a",model="liveness"}', values: 1x40}
      - {series: 'visaged_model_missing{instance="a",model="bodies"}', values: 0x40}
    alert_rule_test:
      - alertname: VisagedModelMissing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: a, model: liveness, severity: warning}
            exp_annotations:
              summary: "visaged on a runs without its liveness model. Run visaged doctor."
  - interval: 1m
    input_series:
      - {series: 'visaged_frames_dropped_total{camera="door",reason="damaged"}', values: 0+90x40}
      - {series: 'visaged_frames_dropped_total{camera="yard",reason="damaged"}', values: 0+9x40}
      - {series: 'visaged_frames_received_total{camera="door"}', values: 0+900x40}
      - {series: 'visaged_frames_received_total{camera="yard"}', values: 0+900x40}
    alert_rule_test:
      - alertname: VisagedFramesDamaged
        eval_time: 30m
        exp_alerts:
          - exp_labels: {camera: door, severity: warning}
            exp_annotations:
              summary: "Over 5% of the frames of camera door are damaged."
  - interval: 1m
    input_series:
      - {series: 'visaged_analysis_rate_ratio{camera="door"}', values: 0.5x40}
      - {series: 'visaged_analysis_rate_ratio{camera="yard"}', values: 1x27 0.2 0.2 1x10}
    alert_rule_test:
      - alertname: VisagedOverloaded
        eval_time: 30m
        exp_alerts:
          - exp_labels: {camera: door, severity: warning}
            exp_annotations:
              summary: "For want of CPU, camera door is analysed less often than it is set to be."
  - interval: 1m
    input_series:
      - {series: 'visaged_frames_dropped_total{camera="door",reason="overload"}', values: 0+9x40}
      - {series: 'visaged_frames_dropped_total{camera="yard",reason="overload"}', values: 0x27 50x12}
    alert_rule_test:
      - alertname: VisagedSheddingFrames
        eval_time: 30m
        exp_alerts:
          - exp_labels: {camera: door, reason: overload, severity: critical}
            exp_annotations:
              summary: "For want of CPU, frames of camera door are dropped, so visits may be missed."
  - interval: 1m
    input_series:
      - {series: 'visaged_journal_writable{instance="a"}', values: 0x40}
      - {series: 'visaged_journal_writable{instance="b"}', values: 1x40}
    alert_rule_test:
      - alertname: VisagedJournalUnwritable
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: "The journal on a cannot be written. Is the disk full?"
  - interval: 1m
    input_series:
      - {series: 'visaged_journal_damaged{instance="a"}', values: 0x20 1x20}
      - {series: 'visaged_journal_damaged{instance="b"}', values: 0x40}
    alert_rule_test:
      - alertname: VisagedJournalDamaged
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "The journal on a was damaged. The log says what was saved. Check the disk."
  - interval: 1m
    input_series:
      - {series: 'visaged_sink_up{sink="mqtt"}', values: 0x40}
      - {series: 'visaged_sink_up{sink="webhook"}', values: 1x28 0x11}
    alert_rule_test:
      - alertname: VisagedSinkDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {sink: mqtt, severity: warning}
            exp_annotations:
              summary: "Sink mqtt is failing. Its events wait in the journal."
  - interval: 1m
    input_series:
      - {series: 'visaged_gallery_current{instance="a"}', values: 0x40}
      - {series: 'visaged_gallery_current{instance="b"}', values: 1x28 0 1x11}
    alert_rule_test:
      - alertname: VisagedGalleryStale
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "The cameras on a do not have the latest gallery. The log says why."
  - interval: 1m
    input_series:
      - {series: 'visaged_settings_current{instance="a"}', values: 0x40}
      - {series: 'visaged_settings_current{instance="b"}', values: 1x28 0 1x11}
    alert_rule_test:
      - alertname: VisagedReloadRefused
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "The settings on a were refused, and the next restart will fail."
