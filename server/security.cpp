#include "server/security.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/frontends/http/upgrade.h"
#include "real/address.h"

namespace weir::server {
namespace {

constexpr std::string_view kClusterTlsFlags = "--tls-cert, --tls-key and --tls-ca";
constexpr std::string_view kAnyTlsFlags =
    "--public-tls-cert and --public-tls-key, or --tls-cert, --tls-key and --tls-ca";

bool has_cluster_tls(const ServerSettings& settings) {
  return !(settings.tls.ca + settings.tls.certificate + settings.tls.key).empty();
}

bool has_public_tls(const ServerSettings& settings) {
  return !(settings.public_certificate + settings.public_key).empty();
}

/// Whether the address is loopback. Any other needs `tls`, which `remedy` would give, or
/// --insecure.
Result<bool> check_exposure(const ServerSettings& settings, const std::string& address, bool tls,
                            std::string_view remedy) {
  Result<bool> loopback = real::parse_address(address).and_then(real::is_loopback);
  if (!loopback || *loopback || tls || settings.insecure) return loopback;
  return fail(ErrorCode::invalid_argument,
              fmt::format("{} is not a loopback address, so it needs TLS: give {}, or --insecure "
                          "to listen there unprotected",
                          address, remedy));
}

Result<void> secure_mqtt(ServerSettings& settings, bool tls) {
  mqtt::Config& config = settings.front_ends.mqtt;
  for (mqtt::Endpoint& endpoint : config.listen) {
    const bool plain = is_plain(endpoint);
    if (!tls && !plain && endpoint.scheme != mqtt::Scheme::none) {
      return fail(ErrorCode::invalid_argument,
                  fmt::format("{} needs a certificate: give {}", endpoint.text(), kAnyTlsFlags));
    }
    const Result<bool> loopback = check_exposure(settings, endpoint.address, tls && !plain,
                                                 plain ? "mqtts:// or wss://" : kAnyTlsFlags);
    if (!loopback) return fail(loopback.error());
    endpoint.loopback = *loopback;
    endpoint.admit_anonymous = *loopback || settings.insecure;
  }
  config.admit_anonymous = std::ranges::any_of(config.listen, &mqtt::Endpoint::admit_anonymous);
  if (config.origins.empty() || std::ranges::any_of(config.listen, &mqtt::Endpoint::websocket)) {
    return {};
  }
  return fail(ErrorCode::invalid_argument, "--mqtt-origin needs --mqtt with ws:// or wss://");
}

Result<void> name_sites(ServerSettings& settings, bool tls) {
  api::Config& api = settings.front_ends.http;
  if (!api.sites.origins.empty() && api.listen.empty() && settings.metrics.empty())
    return fail(ErrorCode::invalid_argument, "--http-origin needs --http or --metrics");
  const auto loopback = [](const std::string& address) {
    return real::parse_address(address).and_then(real::is_loopback).value_or(false);
  };
  // Scrapers on other machines call the node by whichever name they have for it.
  settings.metrics_sites = {api.sites.origins, http::host_of(settings.metrics),
                            !settings.metrics.empty() && loopback(settings.metrics)};
  api.sites.host = http::host_of(api.listen);
  api.sites.checks_host = !tls;
  return {};
}

Result<Certificates> load_certificates(const ServerSettings& settings) {
  Certificates loaded;
  if (has_cluster_tls(settings)) {
    auto cluster = real::Credentials::load_for_node(settings.tls, settings.node.id);
    if (!cluster) return fail(cluster.error());
    loaded.cluster = std::move(*cluster);
  }
  TlsOptions files = settings.tls;
  if (has_public_tls(settings)) {
    files.certificate = settings.public_certificate;
    files.key = settings.public_key;
  }
  if (files.certificate.empty()) return loaded;
  auto front_ends = real::Credentials::load_for_front_ends(files);
  if (!front_ends) return fail(front_ends.error());
  loaded.front_ends = std::move(*front_ends);
  return loaded;
}

}  // namespace

Result<Certificates> secure_node(ServerSettings& settings) {
  if (settings.public_certificate.empty() != settings.public_key.empty()) {
    return fail(ErrorCode::invalid_argument, "--public-tls-cert and --public-tls-key go together");
  }
  node::NodeConfig& node = settings.node;
  kafka::Config& kafka = settings.front_ends.kafka;
  node.peers_prove_identity = has_cluster_tls(settings);
  const bool front_end_tls = node.peers_prove_identity || has_public_tls(settings);
  const auto secure = [&settings](auto& config, bool tls, std::string_view remedy) -> Result<void> {
    if (config.listen.empty()) return {};
    return check_exposure(settings, config.listen, tls, remedy).map([&](bool loopback) {
      config.admit_anonymous = loopback || settings.insecure;
    });
  };
  return secure(node, node.peers_prove_identity, kClusterTlsFlags)
      .and_then([&] { return secure_mqtt(settings, front_end_tls); })
      .and_then([&] { return secure(kafka, front_end_tls, kAnyTlsFlags); })
      .and_then([&] { return secure(settings.front_ends.http, front_end_tls, kAnyTlsFlags); })
      .and_then([&] { return name_sites(settings, front_end_tls); })
      .and_then([&] { return load_certificates(settings); });
}

void reload_certificates(Certificates& certificates, const ServerSettings& settings,
                         const Log& log) {
  if (!certificates.front_ends) {
    return log.write(LogLevel::info, "there are no certificates to reload on SIGHUP");
  }
  const Result<Certificates> fresh = load_certificates(settings);
  if (!fresh) {
    return log.write(LogLevel::error,
                     "the old certificates stay in use, since " + fresh.error().message);
  }
  if (certificates.cluster) certificates.cluster->replace(fresh->cluster.value());
  certificates.front_ends->replace(fresh->front_ends.value());
  log.write(LogLevel::info, "reloaded the certificates on SIGHUP");
}

}  // namespace weir::server
