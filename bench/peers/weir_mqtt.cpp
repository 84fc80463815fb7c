#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <sstream>
#include <stdexcept>

#include "bench/node.h"
#include "bench/peers/brokers.h"

namespace weir::bench {
namespace {

class WeirMqtt final : public MqttBroker {
 public:
  explicit WeirMqtt(const std::filesystem::path& data) : node_(data, 1, {"--mqtt", address()}) {}

  [[nodiscard]] std::string address() const override { return port_.address(); }

  std::vector<Login> add_users(std::size_t count) override {
    // The first user must be an administrator.
    const std::string password =
        nlohmann::json::parse(
            node_.command({"user", "add", "root", "--admin", "--generate-password", "--json"}))
            .at("password");
    std::string names;
    for (std::size_t i = 0; i < count; ++i) names += fmt::format("device-{}\n", i);
    const test::Scratch folder;
    test::write_file(folder / "users", names);
    std::istringstream lines(
        node_.command({"user", "import", folder / "users", "--allow", "publish", "--allow",
                       "consume", "--generate-password", "--json"},
                      {"WEIR_USER=root", "WEIR_PASSWORD=" + password}));
    std::vector<Login> logins;
    for (std::string line; std::getline(lines, line);) {
      const auto user = nlohmann::json::parse(line);
      logins.push_back(
          {user.at("name").get<std::string>(), user.at("password").get<std::string>()});
    }
    if (logins.size() != count) {
      throw std::runtime_error(fmt::format("{} of {} users were imported", logins.size(), count));
    }
    return logins;
  }

  void stop() override { node_.kill(NodeId(1)); }
  void start() override { node_.restart(); }

 private:
  test::ReservedPort port_;
  Nodes node_;
};

}  // namespace

std::unique_ptr<MqttBroker> start_weir_mqtt(const std::filesystem::path& data) {
  return std::make_unique<WeirMqtt>(data);
}

}  // namespace weir::bench
