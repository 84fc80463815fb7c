#pragma once

// Which of a node's listeners use TLS, with which certificate, and whom they admit.

#include <memory>
#include <optional>

#include "real/tls.h"
#include "server/settings.h"

namespace weir::server {

struct Certificates {
  /// For peers and Weir's own protocol.
  std::optional<real::Credentials> cluster;
  /// For the front ends' listeners.
  std::optional<real::Credentials> front_ends;
};

/// Decides whom each listener admits, and reads the files of TLS.
Result<Certificates> secure_node(ServerSettings& settings);

/// Reads the files again. New handshakes use them, unless one file is unusable: then nothing
/// changes. Logs the outcome.
void reload_certificates(Certificates& certificates, const ServerSettings& settings,
                         const Log& log);

/// A front end listens for its clients with one TLS, and dials other nodes with another.
class FrontEndNetwork final : public Network {
 public:
  FrontEndNetwork(Network& clients, Network& nodes) : clients_(clients), nodes_(nodes) {}

  Result<std::unique_ptr<Listener>> listen(const std::string& address, Acceptor accept) override {
    return clients_.listen(address, std::move(accept));
  }
  void connect(const std::string& address, Completion<std::unique_ptr<Socket>> done) override {
    nodes_.connect(address, std::move(done));
  }

 private:
  Network& clients_;
  Network& nodes_;
};

/// Whether the endpoint's scheme rules TLS out.
inline bool is_plain(const mqtt::Endpoint& endpoint) {
  return endpoint.scheme == mqtt::Scheme::mqtt || endpoint.scheme == mqtt::Scheme::ws;
}

}  // namespace weir::server
