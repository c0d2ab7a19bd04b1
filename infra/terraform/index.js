// Adds index.html to folder URLs. S3 does not, and CloudFront does so only for the root.
function handler(event) {
  var request = event.request;
  if (request.uri.endsWith("/")) request.uri += "index.html";
  return request;
}
