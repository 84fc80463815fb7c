#pragma once

// Three nodes with HTTP in a simulated world, and a task that talks to them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "core/frontends/api/server.h"
#include "sim/http/caller.h"
#include "sim/world/world.h"
#include "weir/client.h"

namespace weir::test {

using namespace std::chrono_literals;

using sim::HttpCaller;
using sim::HttpRequest;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Reply {
  /// Zero if no response came.
  int status = 0;
  std::string head{};
  nlohmann::json body{};

  [[nodiscard]] std::string why() const { return body.at("error").at("message"); }
  [[nodiscard]] std::string outcome() const { return body.at("error").at("outcome"); }
  [[nodiscard]] std::vector<std::string> payloads() const;
};

Reply reply_to(HttpCaller& caller);

class Http : public testing::Test {
 protected:
  ~Http() override { world.shut_down(); }

  /// Starts the nodes, makes the stream `log` and the queue `jobs`, each bound to its name, and
  /// runs `body` as a task with a native client.
  void run(const std::function<void(Client&)>& body);
  /// It lasts until `run` returns.
  HttpCaller& dial(int node = 1);
  /// On a connection of its own.
  Reply ask(const HttpRequest& request, int node = 1);
  Reply get(const std::string& target, int node = 1) { return ask({"GET", target}, node); }
  Reply post(const std::string& target, const std::string& body = "", int node = 1) {
    return ask({"POST", target, body}, node);
  }
  /// Sends a request, reads nothing for a second, and hangs up.
  void abandon(const HttpRequest& request, int node = 1);
  void crash(int node) { hosts_.at(node - 1)->crash(); }

  api::Config config;
  sim::World world;
  sim::Process& outside = world.add_host("outside").spawn();

 private:
  std::vector<sim::Host*> hosts_;
  std::deque<HttpCaller>* callers_ = nullptr;
};

}  // namespace weir::test
