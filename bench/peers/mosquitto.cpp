#include <fmt/core.h>

#include <csignal>
#include <optional>
#include <stdexcept>

#include "bench/peers/brokers.h"
#include "tests/process/child.h"

namespace weir::bench {
namespace {

class Mosquitto final : public MqttBroker {
 public:
  Mosquitto(const std::filesystem::path& data, bool no_delay) : home_(data), no_delay_(no_delay) {
    start();
  }

  [[nodiscard]] std::string address() const override { return port_.address(); }

  std::vector<Login> add_users(std::size_t count) override {
    std::vector<Login> logins;
    std::string lines;
    for (std::size_t i = 0; i < count; ++i) {
      logins.push_back({fmt::format("device-{}", i), fmt::format("password-of-device-{}", i)});
      lines += fmt::format("{}:{}\n", logins.back().user, logins.back().password);
    }
    const std::string file = home_ / "passwords";
    test::write_file(file, lines);
    test::Child hasher(test::Words{"mosquitto_passwd", "-U", file});
    if (hasher.wait() != 0) throw std::runtime_error("mosquitto_passwd failed: " + hasher.err());
    settings_ = fmt::format("password_file {}\npersistence true\npersistence_location {}/\n", file,
                            home_.path().string());
    server_.reset();
    start();
    return logins;
  }

  /// With SIGTERM, since that is when it saves its sessions.
  void stop() override {
    server_->signal(SIGTERM);
    if (server_->wait() != 0) throw std::runtime_error("Mosquitto failed: " + server_->err());
  }

  void start() override {
    // By default it drops what waits beyond a thousand messages. And if root starts it, it becomes
    // a user who cannot read its directory.
    test::write_file(home_ / "mosquitto.conf",
                     fmt::format("listener {} 127.0.0.1\nmax_queued_messages 0\nuser root\n"
                                 "set_tcp_nodelay {}\n{}",
                                 port_.number(), no_delay_, settings_));
    server_.emplace(test::Words{"/usr/sbin/mosquitto", "-c", home_ / "mosquitto.conf"});
    server_->await(" running\n");
  }

 private:
  test::Scratch home_;
  test::ReservedPort port_;
  bool no_delay_;
  std::string settings_ = "allow_anonymous true\n";
  std::optional<test::Child> server_;
};

}  // namespace

std::unique_ptr<MqttBroker> start_mosquitto(const std::filesystem::path& data, bool no_delay) {
  return std::make_unique<Mosquitto>(data, no_delay);
}

}  // namespace weir::bench
