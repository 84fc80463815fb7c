#pragma once

#include <gmock/gmock.h>

#include "tests/process/cluster.h"

namespace weir::test {

/// A cluster without TLS whose one user is the administrator root.
class Guarded : public ::testing::Test {
 protected:
  static constexpr const char* kPassword = "root-secret";

  explicit Guarded(std::size_t size = 1, Words flags = {}) : cluster(size, std::move(flags)) {
    cluster.ok({"stream", "create", "log", "--bind", "t"});
    cluster.ok({"user", "add", "root", "--admin"}, kPassword);
    root.emplace(connect(options_for("root", kPassword)));
  }

  [[nodiscard]] ClientOptions options_for(std::string user, std::string password) const {
    ClientOptions options = cluster.client_options();
    options.user = std::move(user);
    options.password = std::move(password);
    return options;
  }

  [[nodiscard]] std::unique_ptr<Child> spawn_as_root(const Words& arguments) const {
    return cluster.spawn(arguments, {"WEIR_USER=root", std::string("WEIR_PASSWORD=") + kPassword});
  }
  [[nodiscard]] Finished as_root(const Words& arguments) const {
    return finish(*spawn_as_root(arguments));
  }

  Cluster cluster;
  std::optional<Client> root;
};

}  // namespace weir::test
