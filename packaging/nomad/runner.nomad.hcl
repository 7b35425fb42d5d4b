# The job behind a pool. The server has Nomad parse this file with the pool's settings as its variables, registers it
# under an id of its own, and dispatches it once for each session. To change it, copy it and set `job_file`; keep every
# variable and the `parameterized` block.

variable "datacenters" { type = list(string) }
variable "node_pool" { type = string }
variable "cpu_mhz" { type = number }
variable "memory_mib" { type = number }
variable "user" { type = string }
variable "runner_path" { type = string }
variable "runner_args" { type = list(string) }
variable "runner_config" { type = string }

job "runward" {
  type        = "batch"
  datacenters = var.datacenters
  node_pool   = var.node_pool

  parameterized {
    payload       = "forbidden"
    meta_required = ["runner_name", "join_token"]
  }

  group "runner" {
    # A join token admits one process, so a second attempt could only be refused.
    restart {
      attempts = 0
      mode     = "fail"
    }

    reschedule {
      attempts  = 0
      unlimited = false
    }

    task "runner" {
      # The runner sandboxes commands itself, with namespaces that most containers withhold.
      driver = "raw_exec"
      user   = var.user

      config {
        command = var.runner_path
        args    = concat(["runner", "--name", "${NOMAD_META_runner_name}"], var.runner_args)
      }

      env {
        RUNWARD_TOKEN     = "${NOMAD_META_join_token}"
        RUNWARD_STATE_DIR = "${NOMAD_TASK_DIR}/state"
        RUNWARD_CONFIG    = "${NOMAD_TASK_DIR}/config.toml"
      }

      template {
        data        = var.runner_config
        destination = "local/config.toml"
        change_mode = "noop"
        # TOML cannot hold these characters, so nothing in the file is taken for a template's action.
        left_delimiter  = "\u0001"
        right_delimiter = "\u0002"
      }

      resources {
        cpu    = var.cpu_mhz
        memory = var.memory_mib
      }
    }
  }
}
