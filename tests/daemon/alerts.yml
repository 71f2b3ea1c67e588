# For promtool test rules. In each case one camera or daemon is well and must raise nothing.
rule_files: [../../systemd/edgepad-alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'edgepad_back_off_alarm{camera="bad"}', values: 1x10}
      - {series: 'edgepad_back_off_alarm{camera="well"}', values: 0x10}
      - {series: 'up{job="edgepad",instance="bad"}', values: 1 0x90}
      - {series: 'up{job="edgepad",instance="well"}', values: 1x90}
      - {series: 'edgepad_camera_up{camera="bad"}', values: 1 0x90}
      - {series: 'edgepad_camera_up{camera="well"}', values: 1x9 0 1x80}
      - {series: 'edgepad_camera_degraded{camera="bad"}', values: 1x90}
      - {series: 'edgepad_camera_degraded{camera="well"}', values: 0x14 1x9 0x60}
      - {series: 'edgepad_unusable_frames_total{camera="bad",reason="model-fault"}', values: 0x8 1x80}
      - {series: 'edgepad_unusable_frames_total{camera="well",reason="blurred"}', values: 0+9x90}
      - {series: 'edgepad_presentations_total{camera="bad",verdict="spoof"}', values: 0x8 1x80}
      - {series: 'edgepad_presentations_total{camera="bad",verdict="undecided"}', values: 0+2x90}
      - {series: 'edgepad_presentations_total{camera="bad",verdict="live"}', values: 0+1x90}
      - {series: 'edgepad_presentations_total{camera="well",verdict="spoof"}', values: 3x90}
      - {series: 'edgepad_presentations_total{camera="well",verdict="undecided"}', values: 0+1x90}
      - {series: 'edgepad_presentations_total{camera="well",verdict="live"}', values: 0+2x90}
      - {series: 'edgepad_presentations_total{camera="quiet",verdict="undecided"}', values: 0x8 5x80}
      - {series: 'edgepad_reload_ok{instance="bad"}', values: 0x90}
      - {series: 'edgepad_reload_ok{instance="well"}', values: 0x2 1x80}
      - {series: 'edgepad_output_up{output="mqtt"}', values: 0x90}
      - {series: 'edgepad_output_up{output="log"}', values: 1x90}
      - {series: 'edgepad_output_dropped_total{output="mqtt"}', values: 0x8 4x80}
      - {series: 'edgepad_output_dropped_total{output="log"}', values: 4x90}
      - {series: 'edgepad_shadow_up{instance="bad"}', values: 0x90}
      - {series: 'edgepad_shadow_up{instance="well"}', values: 0 1x90}
    alert_rule_test:
      - alertname: EdgepadDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: edgepad, instance: bad, severity: critical}
            exp_annotations: {summary: "The daemon does not answer; see systemctl status edgepad"}
      - alertname: EdgepadCameraDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {camera: bad, severity: critical}
            exp_annotations: {summary: "bad is not running; /healthz has the cause"}
      - alertname: EdgepadModelFault
        eval_time: 10m
        exp_alerts:
          - exp_labels: {camera: bad, reason: model-fault, severity: critical}
            exp_annotations: {summary: "The model fails at bad; run edgepad doctor"}
      - alertname: EdgepadSpoof
        eval_time: 10m
        exp_alerts:
          - exp_labels: {camera: bad, verdict: spoof, severity: warning}
            exp_annotations: {summary: "A spoof at bad; the page lists it"}
      - alertname: EdgepadCameraDegraded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {camera: bad, severity: warning}
            exp_annotations: {summary: "bad is degraded; /healthz has the likely cause"}
      - alertname: EdgepadTurningPeopleAway
        eval_time: 70m
        exp_alerts:
          - exp_labels: {camera: bad, severity: warning}
            exp_annotations: {summary: "Most looks at bad are turned away; commission it again"}
      - alertname: EdgepadRepeatedAttacks
        eval_time: 5m
        exp_alerts:
          - exp_labels: {camera: bad, severity: critical}
            exp_annotations: {summary: "Repeated attacks at bad; send somebody to look"}
      - alertname: EdgepadReloadRefused
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations: {summary: "The last reload was refused, and a restart may fail; /healthz has the cause"}
      - alertname: EdgepadOutputDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {output: mqtt, severity: critical}
            exp_annotations: {summary: "The mqtt output fails; /healthz has the cause"}
      - alertname: EdgepadRecordsDropped
        eval_time: 10m
        exp_alerts:
          - exp_labels: {output: mqtt, severity: warning}
            exp_annotations: {summary: "The mqtt output has lost records"}
      - alertname: EdgepadShadowDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: info}
            exp_annotations: {summary: "The shadow model does not run; edgepad shadow has the cause"}
