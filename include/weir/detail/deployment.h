#pragma once

// What passes between weir/simulation.h, weir/testing.h and the simulator. Not part of the API.

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weir/application.h"
#include "weir/callers.h"
#include "weir/faults.h"
#include "weir/process.h"

namespace weir::sim {

class Deployment;

namespace detail {

struct Recipe;

struct Deployed {
  struct App {
    std::string name;
    std::function<void(ApplicationBuilder&)> build;
    Range instances;
  };
  struct State {
    StateOptions options;
    std::shared_ptr<const Program> program;
  };
  struct Process {
    std::string name;
    ProcessFactory factory;
    std::uint32_t count = 1;
  };
  struct Worker {
    std::string name;
    WorkerOptions options;
    std::function<Result<void>(Caller&, const Delivery&)> handle;
    Range instances;
  };
  struct Fleet {
    std::string name;
    DeviceOptions options;
  };
  template <class Means>
  struct Rounds {
    std::string name;
    std::function<void(Means&, std::uint64_t)> act;
    Range rounds;
  };
  using Workload = Rounds<weir::Application>;
  using PlainClient = Rounds<Caller>;
  template <class Means>
  struct Audit {
    std::string name;
    std::function<void(Means&)> check;
  };
  using Invariant = Audit<weir::Application>;
  using PlainCheck = Audit<Caller>;
  /// The later versions of parts that have the same names.
  struct Upgrade {
    std::vector<App> applications;
    std::vector<State> states;
    std::vector<Process> processes;

    [[nodiscard]] bool empty() const {
      return applications.empty() && states.empty() && processes.empty();
    }
  };

  [[nodiscard]] bool needs_broker() const {
    return wants_broker || !applications.empty() || !states.empty() || !streams.empty() ||
           !queues.empty() || !workloads.empty() || !invariants.empty() || !workers.empty() ||
           !fleets.empty() || processes.empty();
  }

  std::vector<App> applications;
  std::vector<State> states;
  std::vector<StreamOptions> streams;
  std::vector<QueueOptions> queues;
  std::vector<std::string> services;
  std::vector<Workload> workloads;
  std::vector<Invariant> invariants;
  std::vector<Process> processes;
  std::vector<Worker> workers;
  std::vector<Fleet> fleets;
  std::vector<PlainClient> clients;
  std::vector<PlainCheck> checks;
  Upgrade upgrade;
  std::vector<std::string> marks;
  Duration patience = std::chrono::minutes(1);
  bool handlers_may_fail = false;
  bool redeliveries_may_differ = false;
  bool wants_broker = false;
};

/// Empty if `fill` is.
Deployed deploy(const std::function<void(Deployment&)>& fill);

Result<void> call_outside(const std::string& service, const std::string& what,
                          const Callback& work);

std::vector<StoredMessage> read_log(weir::Application& application, weir::Log log);

template <Payload P>
std::vector<P> payloads_in(const std::vector<StoredMessage>& messages) {
  std::vector<P> payloads;
  for (const StoredMessage& each : messages) {
    if (std::optional<P> payload = payload_of<P>(each.message)) {
      payloads.push_back(std::move(*payload));
    }
  }
  return payloads;
}

/// Fails the run that is under way, and lets the caller go on. False if there is none.
bool fail_run(const std::string& why, const char* file, std::int64_t line);

/// What the handlers made of one message.
struct Aftermath {
  /// If it was a request.
  Result<std::string> result;
  /// What they sent.
  std::vector<StoredMessage> events{};
  std::vector<StoredMessage> commands{};
  std::vector<HandlerFailure> failures{};
  /// Those that were pending afterwards, and the times between which it all happened.
  std::vector<PendingTimer> timers{};
  WallTime began{};
  WallTime ended{};
};

/// One node, one instance of each application, and no faults.
class Rig {
 public:
  explicit Rig(const std::function<void(Deployment&)>& fill);
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig();

  /// Returns once every consumer has caught up. After an error, each call gives that error.
  Result<Aftermath> send(const Message& message, bool is_request);
  /// Lets time pass, and the applications come to rest after each timer.
  Result<Aftermath> advance(Duration span);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace detail
}  // namespace weir::sim
