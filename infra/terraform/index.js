// S3 knows no index pages, and CloudFront's own setting covers the root alone.
function handler(event) {
  var request = event.request;
  if (request.uri.endsWith("/")) request.uri += "index.html";
  return request;
}
