# Schedulers on one store report the same figures, so they are combined with max, never with sum.
groups:
  - name: veilmark-service
    rules:
      - alert: VeilmarkSchedulerDown
        expr: absent(veilmark_store_up)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No scheduler answers, so nothing is started and no other alert can fire.
          runbook_url: docs/how-to/runbook.md#veilmarkschedulerdown

      - alert: VeilmarkStoreDown
        expr: veilmark_store_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The scheduler at {{ $labels.instance }} cannot use its store.
          runbook_url: docs/how-to/runbook.md#veilmarkstoredown

      - alert: VeilmarkRedisDown
        expr: veilmark_redis_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The scheduler at {{ $labels.instance }} cannot reach Redis.
          runbook_url: docs/how-to/runbook.md#veilmarkredisdown

      - alert: VeilmarkRecordsDamaged
        expr: max(veilmark_damaged_records) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The store holds records that cannot be read.
          runbook_url: docs/how-to/runbook.md#veilmarkrecordsdamaged

      - alert: VeilmarkNoWorkers
        expr: max(veilmark_workers) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No worker is alive.
          runbook_url: docs/how-to/runbook.md#veilmarknoworkers

      - alert: VeilmarkQueueStalled
        expr: max(veilmark_queue_age_seconds) > 1800
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A task has waited {{ $value | humanizeDuration }} for a worker.
          runbook_url: docs/how-to/runbook.md#veilmarkqueuestalled

      - alert: VeilmarkSpecRefused
        expr: max(veilmark_specs{state="refused"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A spec was refused, and its release is not run.
          runbook_url: docs/how-to/runbook.md#veilmarkspecrefused

      - alert: VeilmarkWebhookFailing
        expr: max(veilmark_webhooks_failing) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: A webhook does not accept its notices.
          runbook_url: docs/how-to/runbook.md#veilmarkwebhookfailing

  - name: veilmark-releases
    rules:
      - alert: VeilmarkRunFailed
        expr: max by (release) (veilmark_runs{state="failed"}) > 0
        labels: { severity: critical }
        annotations:
          summary: A run of {{ $labels.release }} has failed.
          runbook_url: docs/how-to/runbook.md#veilmarkrunfailed

      - alert: VeilmarkRunDelayed
        expr: max by (release) (veilmark_run_delay_seconds) > 600
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: A run of {{ $labels.release }} has been held up for {{ $value | humanizeDuration }}.
          runbook_url: docs/how-to/runbook.md#veilmarkrundelayed

      - alert: VeilmarkRunStuck
        expr: max by (release) (veilmark_active_run_age_seconds) > 14400
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A run of {{ $labels.release }} has been under way for {{ $value | humanizeDuration }}.
          runbook_url: docs/how-to/runbook.md#veilmarkrunstuck

      - alert: VeilmarkPeriodOverdue
        expr: max by (release) (veilmark_overdue_periods) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The input of {{ $labels.release }} is overdue.
          runbook_url: docs/how-to/runbook.md#veilmarkperiodoverdue

      # Made for monthly releases. Leave out others by name: {release!~"annual-.*"}.
      - alert: VeilmarkNothingPublished
        expr: (time() - max by (release) (veilmark_last_publication_timestamp_seconds)) / 86400 > 40
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.release }} has published nothing for over 40 days."
          runbook_url: docs/how-to/runbook.md#veilmarknothingpublished

      - alert: VeilmarkTasksRetried
        expr: max by (release) (increase(veilmark_task_retries_total[6h])) > 10
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.release }} was published only after many repeated tasks."
          runbook_url: docs/how-to/runbook.md#veilmarktasksretried

      # Runs left above the reserve. The 1e-9 keeps (0.3 - 0.1) / 0.2 from counting as 0.
      # A month budget is full in normal use, so it is left out.
      - alert: VeilmarkBudgetLow
        expr: |-
          floor(1e-9 +
            max by (dataset) (veilmark_budget_remaining_epsilon{scope="lifetime"} - veilmark_budget_reserve_epsilon)
            / on (dataset) group_right max by (dataset, release) (veilmark_release_cost_epsilon)
          ) > 0 < 3
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The budget of {{ $labels.dataset }} covers only {{ $value }} more of {{ $labels.release }}.
          runbook_url: docs/how-to/runbook.md#veilmarkbudgetlow

      - alert: VeilmarkBudgetExhausted
        expr: |-
          floor(1e-9 +
            max by (dataset) (veilmark_budget_remaining_epsilon{scope="lifetime"} - veilmark_budget_reserve_epsilon)
            / on (dataset) group_right max by (dataset, release) (veilmark_release_cost_epsilon)
          ) < 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The budget of {{ $labels.dataset }} does not cover another run of {{ $labels.release }}.
          runbook_url: docs/how-to/runbook.md#veilmarkbudgetexhausted

      # Over the tiers, since it is normal for a low one to withhold its whiskers.
      - alert: VeilmarkRegionsWithheld
        expr: min by (release, statistic) (veilmark_regions_withheld_ratio) > 0.5
        for: 5m
        labels: { severity: info }
        annotations:
          summary: >-
            Even the best tier of {{ $labels.release }} withheld values of {{ $labels.statistic }}
            in {{ $value | humanizePercentage }} of its regions.
          runbook_url: docs/how-to/runbook.md#veilmarkregionswithheld
