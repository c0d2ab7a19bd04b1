# Unlike `validate`, a plan fills in variables and renders templates. These plans need no AWS.
mock_provider "aws" {}

variables {
  name   = "acme-perf"
  region = "eu-central-1"
}

run "defaults" {
  command = plan

  assert {
    condition     = keys(aws_iam_role.this) == ["publisher"] && length(aws_iam_user.this) == 0
    error_message = "Only the publisher's role should exist."
  }
}

run "everything" {
  command = plan

  variables {
    probes = ["tokyo", "virginia"]
    users  = ["publisher", "probe-tokyo"]
    domain = {
      name            = "perf.acme.example"
      certificate_arn = "arn:aws:acm:us-east-1:123456789012:certificate/example"
    }
  }

  assert {
    condition     = output.url == "https://perf.acme.example"
    error_message = "The URL does not use the domain."
  }

  assert {
    condition     = strcontains(aws_iam_user_policy.this["probe-tokyo"].policy, "acme-perf-private/inbox/tokyo/")
    error_message = "The probe's policy does not name its folder."
  }
}

run "wildcard_as_vantage" {
  command = plan

  variables {
    probes = ["*"]
  }

  expect_failures = [var.probes]
}
