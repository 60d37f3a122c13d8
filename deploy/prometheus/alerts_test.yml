# promtool test rules deploy/prometheus/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: One scheduler of two may go, but not both
    interval: 1m
    input_series:
      - { series: 'veilmark_store_up{instance="a"}', values: 1x4 stale }
      - { series: 'veilmark_store_up{instance="b"}', values: 1x19 stale }
    alert_rule_test:
      - { alertname: VeilmarkSchedulerDown, eval_time: 19m, exp_alerts: [] }
      - { alertname: VeilmarkSchedulerDown, eval_time: 24m, exp_alerts: [] }
      - alertname: VeilmarkSchedulerDown
        eval_time: 26m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No scheduler answers, so nothing is started and no other alert can fire.
              runbook_url: docs/how-to/runbook.md#veilmarkschedulerdown

  - name: A store that is away briefly is no alert, and one that stays away is
    interval: 1m
    input_series:
      - { series: 'veilmark_store_up{instance="a"}', values: 1 0 0 0 1 0x10 }
      - { series: 'veilmark_store_up{instance="b"}', values: 1x15 }
    alert_rule_test:
      - { alertname: VeilmarkStoreDown, eval_time: 3m, exp_alerts: [] }
      - alertname: VeilmarkStoreDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: The scheduler at a cannot use its store.
              runbook_url: docs/how-to/runbook.md#veilmarkstoredown

  - name: A restart of Redis is no alert, and an outage is
    interval: 1m
    input_series:
      - { series: 'veilmark_redis_up{instance="a"}', values: 1 0 0 0 1 0x10 }
    alert_rule_test:
      - { alertname: VeilmarkRedisDown, eval_time: 3m, exp_alerts: [] }
      - alertname: VeilmarkRedisDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: The scheduler at a cannot reach Redis.
              runbook_url: docs/how-to/runbook.md#veilmarkredisdown

  - name: One damaged record is enough
    interval: 1m
    input_series:
      - { series: 'veilmark_damaged_records', values: 0x9 1x10 }
    alert_rule_test:
      - { alertname: VeilmarkRecordsDamaged, eval_time: 9m, exp_alerts: [] }
      - alertname: VeilmarkRecordsDamaged
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: The store holds records that cannot be read.
              runbook_url: docs/how-to/runbook.md#veilmarkrecordsdamaged

  - name: One worker is enough, and none is not
    interval: 1m
    input_series:
      - { series: 'veilmark_workers', values: 1x9 0x10 }
    alert_rule_test:
      - { alertname: VeilmarkNoWorkers, eval_time: 9m, exp_alerts: [] }
      - alertname: VeilmarkNoWorkers
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No worker is alive.
              runbook_url: docs/how-to/runbook.md#veilmarknoworkers

  - name: Two schedulers do not double the queue's age
    interval: 1m
    input_series:
      - { series: 'veilmark_queue_age_seconds{instance="a"}', values: 0+60x40 }
      - { series: 'veilmark_queue_age_seconds{instance="b"}', values: 0+60x40 }
    alert_rule_test:
      - { alertname: VeilmarkQueueStalled, eval_time: 30m, exp_alerts: [] }
      - alertname: VeilmarkQueueStalled
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: A task has waited 40m 0s for a worker.
              runbook_url: docs/how-to/runbook.md#veilmarkqueuestalled

  - name: Only refused specs count
    interval: 1m
    input_series:
      - { series: 'veilmark_specs{state="held"}', values: 3x20 }
      - { series: 'veilmark_specs{state="refused"}', values: 0x9 1x10 }
    alert_rule_test:
      - { alertname: VeilmarkSpecRefused, eval_time: 9m, exp_alerts: [] }
      - alertname: VeilmarkSpecRefused
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: A spec was refused, and its release is not run.
              runbook_url: docs/how-to/runbook.md#veilmarkspecrefused

  - name: A webhook has half an hour to recover
    interval: 1m
    input_series:
      - { series: 'veilmark_webhooks_failing', values: 0 1x40 }
    alert_rule_test:
      - { alertname: VeilmarkWebhookFailing, eval_time: 29m, exp_alerts: [] }
      - alertname: VeilmarkWebhookFailing
        eval_time: 32m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: A webhook does not accept its notices.
              runbook_url: docs/how-to/runbook.md#veilmarkwebhookfailing

  - name: A failed run is one alert, until it is started again
    interval: 1m
    input_series:
      - { series: 'veilmark_runs{instance="a",release="prices",state="failed"}', values: 0 0 1 1 0 }
      - { series: 'veilmark_runs{instance="b",release="prices",state="failed"}', values: 0 0 1 1 0 }
      - { series: 'veilmark_runs{instance="a",release="prices",state="published"}', values: 7x4 }
    alert_rule_test:
      - { alertname: VeilmarkRunFailed, eval_time: 1m, exp_alerts: [] }
      - alertname: VeilmarkRunFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, release: prices }
            exp_annotations:
              summary: A run of prices has failed.
              runbook_url: docs/how-to/runbook.md#veilmarkrunfailed
      - { alertname: VeilmarkRunFailed, eval_time: 4m, exp_alerts: [] }

  - name: A run may be held up for ten minutes
    interval: 1m
    input_series:
      - { series: 'veilmark_run_delay_seconds{release="prices"}', values: 0+60x15 0x5 }
    alert_rule_test:
      - { alertname: VeilmarkRunDelayed, eval_time: 10m, exp_alerts: [] }
      - alertname: VeilmarkRunDelayed
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: warning, release: prices }
            exp_annotations:
              summary: A run of prices has been held up for 13m 0s.
              runbook_url: docs/how-to/runbook.md#veilmarkrundelayed
      - { alertname: VeilmarkRunDelayed, eval_time: 17m, exp_alerts: [] }

  - name: A run may take four hours
    interval: 1m
    input_series:
      - { series: 'veilmark_active_run_age_seconds{release="prices"}', values: 13800+60x20 }
    alert_rule_test:
      - { alertname: VeilmarkRunStuck, eval_time: 10m, exp_alerts: [] }
      - alertname: VeilmarkRunStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, release: prices }
            exp_annotations:
              summary: A run of prices has been under way for 4h 10m 0s.
              runbook_url: docs/how-to/runbook.md#veilmarkrunstuck

  - name: An overdue period names its release
    interval: 1m
    input_series:
      - { series: 'veilmark_overdue_periods{release="prices"}', values: 0x9 1x10 }
      - { series: 'veilmark_overdue_periods{release="rents"}', values: 0x20 }
    alert_rule_test:
      - { alertname: VeilmarkPeriodOverdue, eval_time: 9m, exp_alerts: [] }
      - alertname: VeilmarkPeriodOverdue
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, release: prices }
            exp_annotations:
              summary: The input of prices is overdue.
              runbook_url: docs/how-to/runbook.md#veilmarkperiodoverdue

  - name: Forty days without a publication are too many
    interval: 1m
    input_series:
      - { series: 'veilmark_last_publication_timestamp_seconds{release="prices"}', values: -3455400x20 }
    alert_rule_test:
      - { alertname: VeilmarkNothingPublished, eval_time: 10m, exp_alerts: [] }
      - alertname: VeilmarkNothingPublished
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: warning, release: prices }
            exp_annotations:
              summary: prices has published nothing for over 40 days.
              runbook_url: docs/how-to/runbook.md#veilmarknothingpublished

  - name: Old retries and a few new ones are no alert, and many are
    interval: 1m
    input_series:
      - { series: 'veilmark_task_retries_total{release="prices"}', values: 50x9 52x9 80x9 }
    alert_rule_test:
      - { alertname: VeilmarkTasksRetried, eval_time: 19m, exp_alerts: [] }
      - alertname: VeilmarkTasksRetried
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, release: prices }
            exp_annotations:
              summary: prices was published only after many repeated tasks.
              runbook_url: docs/how-to/runbook.md#veilmarktasksretried

  - name: A budget is low, then exhausted, counting from its reserve
    interval: 1m
    input_series:
      - { series: 'veilmark_budget_remaining_epsilon{dataset="sales",scope="lifetime"}', values: 25x9 20x9 14x9 }
      - { series: 'veilmark_budget_reserve_epsilon{dataset="sales",scope="lifetime"}', values: 10x30 }
      - { series: 'veilmark_release_cost_epsilon{dataset="sales",release="prices"}', values: 5x30 }
    alert_rule_test:
      - { alertname: VeilmarkBudgetLow, eval_time: 9m, exp_alerts: [] }
      - alertname: VeilmarkBudgetLow
        eval_time: 19m
        exp_alerts:
          - exp_labels: { severity: warning, dataset: sales, release: prices }
            exp_annotations:
              summary: The budget of sales covers only 2 more of prices.
              runbook_url: docs/how-to/runbook.md#veilmarkbudgetlow
      - { alertname: VeilmarkBudgetExhausted, eval_time: 19m, exp_alerts: [] }
      - { alertname: VeilmarkBudgetLow, eval_time: 29m, exp_alerts: [] }
      - alertname: VeilmarkBudgetExhausted
        eval_time: 29m
        exp_alerts:
          - exp_labels: { severity: warning, dataset: sales, release: prices }
            exp_annotations:
              summary: The budget of sales does not cover another run of prices.
              runbook_url: docs/how-to/runbook.md#veilmarkbudgetexhausted

  - name: A budget that covers exactly one run is not exhausted
    interval: 1m
    input_series:
      - { series: 'veilmark_budget_remaining_epsilon{dataset="sales",scope="lifetime"}', values: 0.3x9 }
      - { series: 'veilmark_budget_reserve_epsilon{dataset="sales",scope="lifetime"}', values: 0.1x9 }
      - { series: 'veilmark_release_cost_epsilon{dataset="sales",release="prices"}', values: 0.2x9 }
    alert_rule_test:
      - alertname: VeilmarkBudgetLow
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: warning, dataset: sales, release: prices }
            exp_annotations:
              summary: The budget of sales covers only 1 more of prices.
              runbook_url: docs/how-to/runbook.md#veilmarkbudgetlow
      - { alertname: VeilmarkBudgetExhausted, eval_time: 9m, exp_alerts: [] }

  - name: A month budget may be full
    interval: 1m
    input_series:
      - { series: 'veilmark_budget_remaining_epsilon{dataset="sales",scope="month"}', values: 0x9 }
      - { series: 'veilmark_budget_reserve_epsilon{dataset="sales",scope="month"}', values: 0x9 }
      - { series: 'veilmark_release_cost_epsilon{dataset="sales",release="prices"}', values: 1x9 }
    alert_rule_test:
      - { alertname: VeilmarkBudgetExhausted, eval_time: 9m, exp_alerts: [] }

  - name: A low tier may withhold in most regions, but not the best one
    interval: 1m
    input_series:
      - { series: 'veilmark_regions_withheld_ratio{release="prices",statistic="price",epsilon="1"}', values: 1x20 }
      - { series: 'veilmark_regions_withheld_ratio{release="prices",statistic="price",epsilon="4"}', values: 0.5x9 0.75x10 }
    alert_rule_test:
      - { alertname: VeilmarkRegionsWithheld, eval_time: 9m, exp_alerts: [] }
      - alertname: VeilmarkRegionsWithheld
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: info, release: prices, statistic: price }
            exp_annotations:
              summary: Even the best tier of prices withheld values of price in 75% of its regions.
              runbook_url: docs/how-to/runbook.md#veilmarkregionswithheld
