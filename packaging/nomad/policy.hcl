# What the server's ACL token needs. Name the pool's namespace here.
namespace "runward" {
  capabilities = ["parse-job", "submit-job", "dispatch-job", "list-jobs", "read-job", "read-logs"]
}
