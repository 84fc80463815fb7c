#pragma once

// What the files that call OpenSSL share.

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace weir::real {

inline constexpr std::string_view kNodeNamePrefix = "node-";

template <auto release>
struct Releaser {
  void operator()(auto* object) const { release(object); }
};
template <class T, auto release>
using Owned = std::unique_ptr<T, Releaser<release>>;

/// The first cause in the thread's queue of errors, which this empties.
inline std::string take_openssl_error() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "no cause was given";
}

/// The certificate's common name, or nothing unless there is exactly one. The name goes into logs
/// and is compared as a whole, so a name with control characters counts as none.
inline std::optional<std::string> common_name(const X509* certificate) {
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (at < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, at) >= 0) return std::nullopt;
  unsigned char* bytes = nullptr;
  const int size =
      ASN1_STRING_to_UTF8(&bytes, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
  std::string name(bytes, bytes + std::max(size, 0));
  OPENSSL_free(bytes);
  const auto control = [](unsigned char byte) { return byte < ' ' || byte == 0x7f; };
  if (name.empty() || std::ranges::any_of(name, control)) return std::nullopt;
  return name;
}

/// Completes "the certificate ...", for one of the `X509_V_ERR` codes.
inline std::string certificate_fault(int code) {
  switch (code) {
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
      return "is not signed by the trusted authority";
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return "has expired";
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return "is not valid yet; check the clocks";
    case X509_V_ERR_INVALID_PURPOSE:
      return "is not for this use; a node's needs serverAuth and clientAuth, a user's clientAuth";
    default:
      return std::string("is refused: ") + X509_verify_cert_error_string(code);
  }
}

}  // namespace weir::real
