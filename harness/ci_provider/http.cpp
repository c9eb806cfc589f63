#include "harness/ci_provider/http.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <curl/curl.h>

#include <array>
#include <filesystem>
#include <memory>
#include <new>

#include "harness/process/interrupt.hpp"
#include "harness/process/tokens.hpp"

namespace perfcheck {
namespace {

constexpr long connect_timeout_seconds = 15;
constexpr long request_timeout_seconds = 60;
// A GitLab page can contain 100 notes of 1 MB each.
constexpr std::size_t max_body_bytes = std::size_t{128} << 20U;

template <auto Free>
struct CurlDeleter {
  void operator()(auto* object) const { Free(object); }
};

template <typename Object, auto Free>
using CurlPointer = std::unique_ptr<Object, CurlDeleter<Free>>;
using CurlString = CurlPointer<char, curl_free>;

/// Returns the path of the CA bundle, or an empty string. libcurl's default is a path on the
/// machine that built it.
std::string find_ca_bundle() {
  for (const char* name : {"CURL_CA_BUNDLE", "SSL_CERT_FILE", "CI_SERVER_TLS_CA_FILE"}) {
    if (std::string file = get_environment_variable(name); !file.empty()) return file;
  }
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::error_code ignored; std::filesystem::exists(file, ignored)) return file;
  }
  return {};
}

std::size_t append_to_body(char* data, std::size_t /*element_size*/, std::size_t size,
                           void* destination) {
  auto& body = *static_cast<std::string*>(destination);
  if (body.size() + size > max_body_bytes) return 0;
  body.append(data, size);
  return size;
}

int abort_if_interrupted(void* /*unused*/, curl_off_t /*unused*/, curl_off_t /*unused*/,
                         curl_off_t /*unused*/, curl_off_t /*unused*/) {
  try {
    throw_if_interrupted();
    return 0;
  } catch (const Interrupted&) {
    return 1;
  }
}

bool is_transient_error(CURLcode code) {
  return code != CURLE_PEER_FAILED_VERIFICATION && code != CURLE_SSL_CACERT_BADFILE &&
         code != CURLE_URL_MALFORMAT && code != CURLE_UNSUPPORTED_PROTOCOL &&
         code != CURLE_WRITE_ERROR;
}

std::string get_url_part(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  curl_url_get(url, part, &text, flags);
  const CurlString owned(text);
  return text != nullptr ? text : "";
}

std::array<std::string, 3> get_url_origin(CURLU* url) {
  return {get_url_part(url, CURLUPART_SCHEME),
          boost::to_lower_copy(get_url_part(url, CURLUPART_HOST)),
          get_url_part(url, CURLUPART_PORT, CURLU_DEFAULT_PORT)};
}

}  // namespace

std::string HttpResponse::get_header(const std::string& name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : "";
}

HttpResponse send_http_request(const HttpRequest& request) {
  const CurlPointer<CURL, curl_easy_cleanup> handle(curl_easy_init());
  CURL* curl = handle.get();
  if (curl == nullptr) throw std::bad_alloc();
  CurlPointer<curl_slist, curl_slist_free_all> headers(curl_slist_append(nullptr, "Expect:"));
  for (const std::string& header : request.headers)
    headers.reset(curl_slist_append(headers.release(), header.c_str()));

  HttpResponse response;
  std::array<char, CURL_ERROR_SIZE> error_buffer{};
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "perfcheck");
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, connect_timeout_seconds);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, request_timeout_seconds);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error_buffer.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append_to_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, abort_if_interrupted);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  if (!request.body.empty()) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.c_str());
  if (const std::string file = find_ca_bundle(); !file.empty())
    curl_easy_setopt(curl, CURLOPT_CAINFO, file.c_str());

  const CURLcode code = curl_easy_perform(curl);
  throw_if_interrupted();
  if (code != CURLE_OK) {
    response.body = error_buffer.front() != '\0' ? error_buffer.data() : curl_easy_strerror(code);
    response.is_retryable = is_transient_error(code);
    return response;
  }
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
  curl_header* header = nullptr;
  while ((header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr)
    response.headers[boost::to_lower_copy(std::string(header->name))] = header->value;
  return response;
}

std::optional<std::string> resolve_same_origin_url(const std::string& url,
                                                   const std::string& link) {
  const CurlPointer<CURLU, curl_url_cleanup> parsed(curl_url());
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return std::nullopt;
  const auto origin = get_url_origin(parsed.get());
  if (link.empty() || curl_url_set(parsed.get(), CURLUPART_URL, link.c_str(), 0) != CURLUE_OK ||
      get_url_origin(parsed.get()) != origin) {
    return std::nullopt;
  }
  return get_url_part(parsed.get(), CURLUPART_URL);
}

std::string encode_url_component(std::string_view text) {
  if (text.empty()) return {};
  return CurlString(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size()))).get();
}

}  // namespace perfcheck
