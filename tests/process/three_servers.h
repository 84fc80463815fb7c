#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <array>
#include <iostream>
#include <optional>
#include <utility>

#include "tests/process/child.h"

namespace weir::test {

/// A cluster of an application's own server. It shows their logs if the test has failed.
class ThreeServers {
 public:
  explicit ThreeServers(std::string program) : program_(std::move(program)) {
    for (std::size_t index = 0; index < servers_.size(); ++index) start(index);
  }
  ThreeServers(const ThreeServers&) = delete;
  ThreeServers& operator=(const ThreeServers&) = delete;
  ~ThreeServers() {
    if (!::testing::Test::HasFailure()) return;
    for (const auto& server : servers_) std::cerr << (server ? server->err() : "");
  }

  void start(std::size_t index) {
    const std::string id = std::to_string(index + 1);
    const Words all = addresses();
    servers_.at(index).emplace(Words{program_, "--node", id, "--data", data_ / id, "--listen",
                                     all.at(index), "--peers",
                                     fmt::format("1={},2={},3={}", all[0], all[1], all[2])});
    server(index).await("is ready on");
  }

  Child& server(std::size_t index) { return servers_.at(index).value(); }
  [[nodiscard]] Words addresses() const {
    return {ports_[0].address(), ports_[1].address(), ports_[2].address()};
  }

 private:
  std::string program_;
  Scratch data_;
  std::array<ReservedPort, 3> ports_;
  std::array<std::optional<Child>, 3> servers_;
};

}  // namespace weir::test
