"""An Airflow 3 DAG that loads last month's sales and then has Veilmark publish them.

The Airflow workers need `veilmark` on their PATH, and no access to the store or Redis. Set two Airflow variables:
`veilmark_url`, and `veilmark_trigger_token`, whose name makes Airflow mask it in logs.
"""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG
from airflow.timetables.interval import CronDataIntervalTimetable

with DAG(
    dag_id="agent_benchmarks",
    # Each DAG run starts when a month ends, and its data interval is that month.
    schedule=CronDataIntervalTimetable("0 0 1 * *", timezone="UTC"),
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,  # every period is charged, so old ones are run on purpose only
):
    load_sales = EmptyOperator(task_id="load_sales")  # stands for your ETL, which writes the month's partition

    publish = BashOperator(
        task_id="publish",
        bash_command='veilmark run agent-benchmarks --period "$PERIOD" --server "$SERVER"',
        env={
            "PERIOD": "{{ data_interval_start.strftime('%Y-%m') }}",
            "SERVER": "{{ var.value.veilmark_url }}",
            "VEILMARK_TRIGGER_TOKEN": "{{ var.value.veilmark_trigger_token }}",
        },
        append_env=True,
        retries=3,  # a retry finds or resumes the same run, and is never charged again
        retry_delay=timedelta(minutes=10),
        execution_timeout=timedelta(hours=12),
    )

    load_sales >> publish
