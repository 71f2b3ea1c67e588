# Prometheus alert rules. They expect the scrape job to be named edgepad.
groups:
  - name: edgepad
    rules:
      - alert: EdgepadDown
        expr: up{job="edgepad"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The daemon does not answer; see systemctl status edgepad"

      - alert: EdgepadCameraDown
        expr: edgepad_camera_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.camera }} is not running; /healthz has the cause"

      - alert: EdgepadModelFault
        expr: increase(edgepad_unusable_frames_total{reason="model-fault"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The model fails at {{ $labels.camera }}; run edgepad doctor"

      - alert: EdgepadSpoof
        expr: increase(edgepad_presentations_total{verdict="spoof"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A spoof at {{ $labels.camera }}; the page lists it"

      - alert: EdgepadRepeatedAttacks
        expr: edgepad_back_off_alarm == 1
        labels: {severity: critical}
        annotations:
          summary: "Repeated attacks at {{ $labels.camera }}; send somebody to look"

      # One unusual visitor can degrade a video camera until the next comes.
      - alert: EdgepadCameraDegraded
        expr: edgepad_camera_degraded == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.camera }} is degraded; /healthz has the likely cause"

      - alert: EdgepadTurningPeopleAway
        expr: >
          sum without (verdict) (increase(edgepad_presentations_total{verdict!="live"}[1h]))
          > 0.5 * (sum without (verdict) (increase(edgepad_presentations_total[1h])) >= 20)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Most looks at {{ $labels.camera }} are turned away; commission it again"

      - alert: EdgepadReloadRefused
        expr: edgepad_reload_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The last reload was refused, and a restart may fail; /healthz has the cause"

      - alert: EdgepadOutputDown
        expr: edgepad_output_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.output }} output fails; /healthz has the cause"

      - alert: EdgepadRecordsDropped
        expr: increase(edgepad_output_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.output }} output has lost records"

      - alert: EdgepadShadowDown
        expr: edgepad_shadow_up == 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "The shadow model does not run; edgepad shadow has the cause"
