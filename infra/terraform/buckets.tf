locals {
  # There are two buckets, so that a mistake in the CDN's settings cannot expose a backup.
  buckets = { site = "${var.name}-site", private = "${var.name}-private" }

  only_tls = {
    for key, name in local.buckets : key => {
      Effect    = "Deny"
      Principal = "*"
      Action    = "s3:*"
      Resource  = ["arn:aws:s3:::${name}", "arn:aws:s3:::${name}/*"]
      Condition = { Bool = { "aws:SecureTransport" = "false" } }
    }
  }

  cdn_reads = {
    Effect    = "Allow"
    Principal = { Service = "cloudfront.amazonaws.com" }
    # Without ListBucket a missing file answers 403. The origin path stops readers from listing the bucket.
    Action    = ["s3:GetObject", "s3:ListBucket"]
    Resource  = ["arn:aws:s3:::${local.buckets.site}", "arn:aws:s3:::${local.buckets.site}/site/*"]
    Condition = { StringEquals = { "AWS:SourceArn" = aws_cloudfront_distribution.site.arn } }
  }
}

# S3 encrypts a new bucket and turns its ACLs off by default.
resource "aws_s3_bucket" "this" {
  for_each = local.buckets
  bucket   = each.value
}

resource "aws_s3_bucket_public_access_block" "this" {
  for_each                = local.buckets
  bucket                  = aws_s3_bucket.this[each.key].id
  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

# No role may delete a version, so whatever a stolen key overwrites can be restored.
resource "aws_s3_bucket_versioning" "this" {
  for_each = local.buckets
  bucket   = aws_s3_bucket.this[each.key].id

  versioning_configuration {
    status = "Enabled"
  }
}

resource "aws_s3_bucket_lifecycle_configuration" "this" {
  for_each = local.buckets
  bucket   = aws_s3_bucket_versioning.this[each.key].bucket

  rule {
    id     = "old-versions"
    status = "Enabled"

    filter {}

    noncurrent_version_expiration {
      noncurrent_days = 30
    }

    expiration {
      expired_object_delete_marker = true
    }

    abort_incomplete_multipart_upload {
      days_after_initiation = 1
    }
  }
}

resource "aws_s3_bucket_policy" "site" {
  bucket = aws_s3_bucket_public_access_block.this["site"].bucket
  policy = jsonencode({ Version = "2012-10-17", Statement = [local.only_tls.site, local.cdn_reads] })
}

resource "aws_s3_bucket_policy" "private" {
  bucket = aws_s3_bucket_public_access_block.this["private"].bucket
  policy = jsonencode({ Version = "2012-10-17", Statement = [local.only_tls.private] })
}
