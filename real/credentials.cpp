#include "real/credentials.h"

#include <fmt/core.h>
#include <openssl/pem.h>

#include <cstdio>
#include <vector>

#include "real/openssl.h"
#include "real/posix.h"

namespace weir::real {
namespace {

using Certificate = Owned<X509, X509_free>;
using PemFile = Owned<BIO, BIO_free>;

/// All have forward secrecy. The last brings CBC and CCM, for small devices that have nothing else.
constexpr const char* kTls12Ciphers = "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES";

tl::unexpected<Error> unusable(const std::string& path, std::string_view why) {
  ERR_clear_error();
  return fail(ErrorCode::invalid_argument, fmt::format("{} {}", path, why));
}

Result<PemFile> open_pem(const std::string& path) {
  std::FILE* file = std::fopen(path.c_str(), "rbe");
  if (file == nullptr) return fail(file_error(errno, "open", path));
  return PemFile(BIO_new_fp(file, BIO_CLOSE));
}

/// Without this OpenSSL would prompt on the terminal, and a server would hang.
int no_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* asked) {
  if (asked != nullptr) *static_cast<bool*>(asked) = true;
  return -1;
}

Result<std::vector<Certificate>> read_certificates(const std::string& path) {
  const Result<PemFile> file = open_pem(path);
  if (!file) return fail(file.error());
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509(file->get(), nullptr, no_passphrase, nullptr)) {
    certificates.emplace_back(next);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return unusable(path, "holds a damaged certificate: " + take_openssl_error());
  }
  if (certificates.empty()) return unusable(path, "holds no certificate in PEM form");
  ERR_clear_error();
  return certificates;
}

Result<void> check_dates(const Certificate& certificate, const std::string& path) {
  int code = X509_V_OK;
  if (X509_cmp_current_time(X509_get0_notAfter(certificate.get())) <= 0) {
    code = X509_V_ERR_CERT_HAS_EXPIRED;
  } else if (X509_cmp_current_time(X509_get0_notBefore(certificate.get())) > 0) {
    code = X509_V_ERR_CERT_NOT_YET_VALID;
  }
  if (code == X509_V_OK) return {};
  return unusable(path, "holds a certificate that " + certificate_fault(code));
}

Result<void> trust(SSL_CTX* context, const std::string& path) {
  const auto authorities = read_certificates(path);
  if (!authorities) return fail(authorities.error());
  // An intermediate authority is then trusted by itself, and the root above it is not.
  X509_STORE_set_flags(SSL_CTX_get_cert_store(context), X509_V_FLAG_PARTIAL_CHAIN);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  // While one authority replaces another the file holds both, and one in date is enough.
  Result<void> any_in_date = check_dates(authorities->front(), path);
  for (const Certificate& authority : *authorities) {
    if (X509_check_ca(authority.get()) == 0) {
      return unusable(path, "holds a certificate that is not an authority's");
    }
    if (X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get()) != 1) {
      return unusable(path, "cannot be trusted: " + take_openssl_error());
    }
    if (check_dates(authority, path)) any_in_date = {};
  }
  return any_in_date;
}

Result<void> use_certificate(SSL_CTX* context, const std::string& path) {
  const auto chain = read_certificates(path);
  if (!chain) return fail(chain.error());
  if (auto dated = check_dates(chain->front(), path); !dated) return dated;
  bool taken = SSL_CTX_use_certificate(context, chain->front().get()) == 1;
  for (std::size_t i = 1; taken && i < chain->size(); ++i) {
    taken = SSL_CTX_add1_chain_cert(context, (*chain)[i].get()) == 1;
  }
  if (!taken) return unusable(path, "holds an unusable certificate: " + take_openssl_error());
  return {};
}

Result<void> use_key(SSL_CTX* context, const TlsOptions& files) {
  const Result<PemFile> file = open_pem(files.key);
  if (!file) return fail(file.error());
  bool encrypted = false;
  const Owned<EVP_PKEY, EVP_PKEY_free> key(
      PEM_read_bio_PrivateKey(file->get(), nullptr, no_passphrase, &encrypted));
  if (encrypted) return unusable(files.key, "is encrypted; decrypt it with `openssl pkey`");
  if (!key) return unusable(files.key, "holds no private key in PEM form");
  if (X509_check_private_key(SSL_CTX_get0_certificate(context), key.get()) != 1 ||
      SSL_CTX_use_PrivateKey(context, key.get()) != 1) {
    return unusable(files.key, "is not the key of the certificate in " + files.certificate);
  }
  return {};
}

/// What a peer would find wrong with our own certificate, or `X509_V_OK`.
int judge_own(SSL_CTX* context, int purpose) {
  STACK_OF(X509)* chain = nullptr;
  SSL_CTX_get0_chain_certs(context, &chain);
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> check(X509_STORE_CTX_new());
  if (!check || X509_STORE_CTX_init(check.get(), SSL_CTX_get_cert_store(context),
                                    SSL_CTX_get0_certificate(context), chain) != 1) {
    return X509_V_ERR_OUT_OF_MEM;
  }
  X509_STORE_CTX_set_purpose(check.get(), purpose);
  return X509_verify_cert(check.get()) == 1 ? X509_V_OK : X509_STORE_CTX_get_error(check.get());
}

}  // namespace

Result<Credentials> Credentials::load(const TlsOptions& files) {
  if (files.ca.empty() || files.certificate.empty() != files.key.empty()) {
    return fail(ErrorCode::invalid_argument,
                "TLS needs the authority (tls-ca), and a certificate (tls-cert) and its key "
                "(tls-key) go together");
  }
  return load(files, TLS1_3_VERSION);
}

Result<Credentials> Credentials::load_for_front_ends(const TlsOptions& files) {
  return load(files, TLS1_2_VERSION);
}

Result<Credentials> Credentials::load(const TlsOptions& files, int oldest_version) {
  ERR_clear_error();
  std::shared_ptr<SSL_CTX> owned(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX* context = owned.get();
  if (context == nullptr || SSL_CTX_set_min_proto_version(context, oldest_version) != 1 ||
      SSL_CTX_set_cipher_list(context, kTls12Ciphers) != 1) {
    return fail(ErrorCode::io, "cannot set up TLS: " + take_openssl_error());
  }
  // Connections last long, and without resumption each one proves its certificate afresh.
  SSL_CTX_set_options(context,
                      SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  // An idle connection then holds no buffers.
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);

  Result<void> loaded = files.ca.empty() ? Result<void>() : trust(context, files.ca);
  if (loaded && !files.certificate.empty()) {
    loaded = use_certificate(context, files.certificate).and_then([&] {
      return use_key(context, files);
    });
  }
  if (!loaded) return fail(loaded.error());
  return Credentials(std::move(owned));
}

Result<Credentials> Credentials::load_for_node(const TlsOptions& files, NodeId node) {
  if (files.ca.empty() || files.certificate.empty() || files.key.empty()) {
    return fail(ErrorCode::invalid_argument, "a node needs all of tls-cert, tls-key and tls-ca");
  }
  Result<Credentials> credentials = load(files);
  if (!credentials) return credentials;
  SSL_CTX* context = credentials->context();
  const std::string expected = fmt::format("{}{}", kNodeNamePrefix, node.value);
  if (const auto name = common_name(SSL_CTX_get0_certificate(context)); name != expected) {
    return unusable(files.certificate,
                    fmt::format("names '{}', but the certificate of node {} must have the common "
                                "name '{}'; one for a host name goes in --public-tls-cert",
                                name.value_or(""), node.value, expected));
  }
  // A node both listens and dials.
  for (const int purpose : {X509_PURPOSE_SSL_SERVER, X509_PURPOSE_SSL_CLIENT}) {
    if (const int code = judge_own(context, purpose); code != X509_V_OK) {
      return unusable(files.certificate,
                      fmt::format("holds a certificate that {} (checked with {})",
                                  certificate_fault(code), files.ca));
    }
  }
  return credentials;
}

}  // namespace weir::real
