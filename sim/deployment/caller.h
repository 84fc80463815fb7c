#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "sim/run/stage.h"

namespace weir::sim {

/// What `Base`, a `Caller` or more, has of the session's host. It may outlive the session, but not
/// its process.
template <class Base = Caller>
class HostCaller : public Base {
 public:
  HostCaller(Stage& stage, const Session& session)
      : stage_(stage), process_(session.process()), client_(session.client()) {}

  Environment environment() override { return process_.environment(); }
  Client& client() override {
    if (stage_.plan.has_broker()) return client_;
    throw Failure{"plan", "The deployment has no broker for a client to call; add `broker()`."};
  }
  const std::vector<std::string>& addresses(const std::string& process) override {
    const auto found = stage_.addresses.find(process);
    if (found != stage_.addresses.end()) return found->second;
    throw Failure{"plan", fmt::format("The deployment has no process '{}'.", process)};
  }
  void sleep(Duration span) override { process_.sleep(span); }
  std::uint64_t random(std::uint64_t bound) override {
    if (bound == 0) throw Failure{"plan", "The bound of `random` must be at least 1."};
    return process_.environment().random.next() % bound;
  }

 protected:
  Stage& stage_;
  Process& process_;

 private:
  Client& client_;
};

}  // namespace weir::sim
