"""An Airflow 3 DAG that loads last month's sales and then has Veilmark publish them.

The Airflow workers need `veilmark` on their PATH, and no access to the store or Redis. Set two Airflow variables:
`veilmark_url`, and `veilmark_trigger_token`, whose name makes Airflow mask it in logs.
"""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Param
from airflow.timetables.interval import CronDataIntervalTimetable

# A manual run with no logical date has no data interval. It takes the month that ended last, unless it names another.
PERIOD = """{{
    params.period
    or (dag_run.data_interval_start or dag_run.run_after.replace(day=1) - macros.timedelta(days=1)).strftime("%Y-%m")
}}"""

with DAG(
    dag_id="agent_benchmarks",
    # Each DAG run starts when a month ends, and its data interval is that month.
    schedule=CronDataIntervalTimetable("0 0 1 * *", timezone="UTC"),
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,  # every period is charged, so old ones are run on purpose only
    params={"period": Param(None, type=["null", "string"], description="A month such as 2026-11, for a manual run.")},
):
    load_sales = EmptyOperator(task_id="load_sales")  # stands for your ETL, which writes the month's partition

    publish = BashOperator(
        task_id="publish",
        bash_command='veilmark run agent-benchmarks --period "$PERIOD" --server "$SERVER"',
        env={
            "PERIOD": PERIOD,
            "SERVER": "{{ var.value.veilmark_url }}",
            "VEILMARK_TRIGGER_TOKEN": "{{ var.value.veilmark_trigger_token }}",
        },
        append_env=True,
        retries=3,  # a retry finds or resumes the same run, and is never charged again
        retry_delay=timedelta(minutes=10),
        execution_timeout=timedelta(hours=12),
    )

    load_sales >> publish
