# A nightly forecast. From this folder:
#   databricks bundle deploy --var config=/Volumes/main/retail/files/config.yaml
bundle:
  name: shelfcast

variables:
  config:
    description: The path of a Shelfcast config in a volume or the workspace.
  output:
    description: The catalog and schema for the tables.
    default: main.shelfcast
  worker_type:
    default: m6i.2xlarge
  driver_type:
    description: For a GPU, name a GPU type here and a GPU runtime in `runtime`.
    default: m6i.2xlarge
  runtime:
    default: 17.3.x-cpu-ml-scala2.13

sync:
  paths: [..]

artifacts:
  wheel:
    type: whl
    path: ..
    build: python3 -m pip wheel --no-deps --wheel-dir dist .

resources:
  jobs:
    forecast:
      name: Shelfcast forecast
      max_concurrent_runs: 1
      schedule:
        quartz_cron_expression: 0 0 3 * * ?
        timezone_id: UTC
      tasks:
        - task_key: forecast
          max_retries: 1
          spark_python_task:
            python_file: ../jobs/forecast.py
            # A retry has the same run id, and so replaces what its first attempt wrote.
            parameters: ["${var.config}", --output, "${var.output}", --run-id, "{{job.run_id}}"]
          libraries:
            - whl: ../dist/*.whl
          new_cluster:
            spark_version: ${var.runtime}
            node_type_id: ${var.worker_type}
            driver_node_type_id: ${var.driver_type}
            num_workers: 2
            data_security_mode: SINGLE_USER

targets:
  production:
    default: true
