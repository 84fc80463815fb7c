#include "real/tls_session.h"

#include <fmt/core.h>

#include <array>
#include <new>

namespace weir::real {
namespace {

/// Completes "refused our certificate: ...", if the peer's alert is about that.
std::optional<std::string_view> complaint_in(int alert) {
  switch (alert) {
    case SSL_AD_UNKNOWN_CA:
    case SSL_AD_DECRYPT_ERROR:
      return "it is not signed by the authority trusted there";
    case SSL_AD_CERTIFICATE_EXPIRED:
      return "it has expired";
    case SSL_AD_UNSUPPORTED_CERTIFICATE:
      return "it is not for this use";
    case SSL_AD_BAD_CERTIFICATE:
    case SSL_AD_CERTIFICATE_UNKNOWN:
      return "it is not valid yet, or its common name will not do";
    default:
      return std::nullopt;
  }
}

}  // namespace

TlsSession::TlsSession(const Credentials& credentials, TlsRole role, std::string peer)
    : role_(role), peer_(std::move(peer)), ssl_(SSL_new(credentials.context())) {
  BIO* wire = ssl_ ? BIO_new(transport()) : nullptr;
  if (wire == nullptr) throw std::bad_alloc();
  BIO_set_data(wire, this);
  BIO_set_init(wire, 1);
  SSL_set_bio(ssl_.get(), wire, wire);
  SSL_set_app_data(ssl_.get(), this);
  // Only a listener can be without an authority to check its peer against.
  SSL_set_verify(ssl_.get(),
                 role == TlsRole::dialler ? SSL_VERIFY_PEER : SSL_get_verify_mode(ssl_.get()),
                 verify);
  if (role == TlsRole::dialler) {
    SSL_set_connect_state(ssl_.get());
  } else {
    SSL_set_accept_state(ssl_.get());
  }
}

// OpenSSL's own memory transport would copy the input once more, and keep its largest buffer for
// the life of the connection.
const BIO_METHOD* TlsSession::transport() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "weir");
    if (made == nullptr) throw std::bad_alloc();
    BIO_meth_set_read_ex(made, [](BIO* wire, char* into, std::size_t room, std::size_t* size) {
      std::string_view& input = static_cast<TlsSession*>(BIO_get_data(wire))->input_;
      *size = input.copy(into, room);
      input.remove_prefix(*size);
      BIO_clear_retry_flags(wire);
      if (*size == 0) BIO_set_retry_read(wire);
      return *size > 0 ? 1 : 0;
    });
    BIO_meth_set_write_ex(
        made, [](BIO* wire, const char* bytes, std::size_t size, std::size_t* written) {
          static_cast<TlsSession*>(BIO_get_data(wire))->output_.append(bytes, size);
          *written = size;
          return 1;
        });
    BIO_meth_set_ctrl(
        made, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return made;
  }();
  return method;
}

int TlsSession::verify(int sound, X509_STORE_CTX* check) {
  const auto* ssl =
      static_cast<SSL*>(X509_STORE_CTX_get_ex_data(check, SSL_get_ex_data_X509_STORE_CTX_idx()));
  TlsSession& session = *static_cast<TlsSession*>(SSL_get_app_data(ssl));
  const std::optional<std::string> name = common_name(X509_STORE_CTX_get0_cert(check));
  std::string fault;
  if (sound == 0) {
    fault = certificate_fault(X509_STORE_CTX_get_error(check));
  } else if (!name) {
    fault = "must have exactly one common name";
  } else if (session.role_ == TlsRole::dialler && !name->starts_with(kNodeNamePrefix)) {
    // The authority signs users too, and one of them must not pose as a node to collect passwords.
    fault = "is not a node's, whose common name is node-ID";
  } else {
    return 1;
  }
  if (sound != 0) X509_STORE_CTX_set_error(check, X509_V_ERR_CERT_REJECTED);
  session.objection_ =
      fmt::format("the certificate of {}, for '{}', {}", session.peer_, name.value_or(""), fault);
  return 0;
}

bool TlsSession::peer_speaks_plain_text() const {
  if (opening_.size() < 2) return false;
  return (opening_[0] != SSL3_RT_HANDSHAKE && opening_[0] != SSL3_RT_ALERT) ||
         opening_[1] != SSL3_VERSION_MAJOR;
}

Result<bool> TlsSession::shake_hands(std::string_view& input) {
  opening_ += input.substr(0, 2 - opening_.size());
  if (peer_speaks_plain_text()) {
    return fail(ErrorCode::denied,
                fmt::format("{} does not speak TLS; both ends need it, or neither", peer_));
  }
  input_ = input;
  ERR_clear_error();
  const int status = SSL_do_handshake(ssl_.get());
  input = std::exchange(input_, {});
  if (status != 1) return explain(status).map([] { return false; });
  // Only now has the peer shown that it holds the certificate's key.
  if (const X509* certificate = SSL_get0_peer_certificate(ssl_.get())) {
    identity_ = common_name(certificate);
  }
  return true;
}

Result<void> TlsSession::decrypt(std::string_view input, std::string& plain) {
  input_ = input;
  plain.reserve(plain.size() + input.size());
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
  ERR_clear_error();
  for (std::size_t size = 0; SSL_read_ex(ssl_.get(), record.data(), record.size(), &size) == 1;) {
    plain.append(record.data(), size);
  }
  input_ = {};
  return explain(0);
}

Result<void> TlsSession::encrypt(std::string_view plain) {
  constexpr std::size_t kRecordOverheadBytes = 32;
  const std::size_t records = (plain.size() / SSL3_RT_MAX_PLAIN_LENGTH) + 1;
  output_.reserve(output_.size() + plain.size() + (records * kRecordOverheadBytes));
  ERR_clear_error();
  std::size_t written = 0;
  if (SSL_write_ex(ssl_.get(), plain.data(), plain.size(), &written) == 1) return {};
  return fail(ErrorCode::closed,
              fmt::format("cannot encrypt for {}: {}", peer_, take_openssl_error()));
}

void TlsSession::finish() {
  SSL_shutdown(ssl_.get());
  ERR_clear_error();
}

Result<void> TlsSession::explain(int status) {
  const int kind = SSL_get_error(ssl_.get(), status);
  if (kind == SSL_ERROR_WANT_READ) return {};
  if (kind == SSL_ERROR_ZERO_RETURN) {
    return fail(ErrorCode::closed, fmt::format("{} closed the connection", peer_));
  }
  const int reason = ERR_GET_REASON(ERR_peek_error());
  const std::string cause = take_openssl_error();
  if (!objection_.empty()) return fail(ErrorCode::denied, objection_);
  if (const auto complaint = complaint_in(reason - SSL_AD_REASON_OFFSET)) {
    return fail(ErrorCode::denied,
                fmt::format("{} refused our certificate: {}", peer_, *complaint));
  }
  if (reason == SSL_R_UNSUPPORTED_PROTOCOL || reason == SSL_R_TLSV1_ALERT_PROTOCOL_VERSION) {
    const bool takes_12 = SSL_get_min_proto_version(ssl_.get()) == TLS1_2_VERSION;
    return fail(ErrorCode::denied,
                fmt::format("{} does not speak TLS {}", peer_, takes_12 ? "1.2 or 1.3" : "1.3"));
  }
  return fail(ErrorCode::protocol, fmt::format("TLS with {} failed: {}", peer_, cause));
}

}  // namespace weir::real
