# A weekly fit, a forecast from it on the other nights, and new orders on demand. From this folder:
#   databricks bundle deploy --var config=/Volumes/main/retail/files/config.yaml
# For a GPU, add `--target gpu`.
bundle:
  name: shelfcast

variables:
  config:
    description: The path of a Shelfcast config in a volume or the workspace.
  output:
    description: The catalog and schema for the tables.
    default: main.shelfcast
  cluster:
    description: The node type has a local disk. One without it needs an EBS volume.
    type: complex
    default:
      spark_version: 17.3.x-cpu-ml-scala2.13
      node_type_id: m6id.2xlarge
      num_workers: 2
      data_security_mode: SINGLE_USER

sync:
  paths: [..]

artifacts:
  wheel:
    type: whl
    path: ..
    build: python3 -m pip wheel --no-deps --wheel-dir dist .

resources:
  jobs:
    fit:
      name: Shelfcast weekly fit
      max_concurrent_runs: 1
      schedule:
        quartz_cron_expression: 0 0 3 ? * MON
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
          new_cluster: ${var.cluster}

    predict:
      name: Shelfcast nightly forecast
      max_concurrent_runs: 1
      schedule:
        quartz_cron_expression: 0 0 3 ? * SUN,TUE-SAT
        timezone_id: UTC
      tasks:
        - task_key: predict
          max_retries: 1
          spark_python_task:
            python_file: ../jobs/predict.py
            parameters: ["${var.config}", --output, "${var.output}", --run-id, "{{job.run_id}}"]
          libraries:
            - whl: ../dist/*.whl
          new_cluster: ${var.cluster}

    # Both jobs above explain their forecasts, and order if the config has `orders`.
    # Start this one after a recount of the stock.
    orders:
      name: Shelfcast orders
      max_concurrent_runs: 1
      tasks:
        - task_key: orders
          spark_python_task:
            python_file: ../jobs/orders.py
            parameters: ["${var.config}", --output, "${var.output}"]
          libraries:
            - whl: ../dist/*.whl
          new_cluster: ${var.cluster}

targets:
  production:
    default: true
  gpu:
    variables:
      # Only the driver uses a GPU, and a GPU runtime would need one in each worker. So it has none.
      cluster:
        spark_version: 17.3.x-gpu-ml-scala2.13
        node_type_id: g5.8xlarge
        num_workers: 0
        data_security_mode: SINGLE_USER
        spark_conf:
          spark.databricks.cluster.profile: singleNode
          spark.master: local[*]
        custom_tags:
          ResourceClass: SingleNode
