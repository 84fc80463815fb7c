#pragma once

/// \file
/// Runs your applications and programs, with the real broker or without one, in virtual time and
/// under seeded faults (docs/testing.md). Link `weir::sim`.

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <source_location>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "weir/application.h"
#include "weir/callers.h"
#include "weir/detail/deployment.h"
#include "weir/faults.h"
#include "weir/linearizability.h"
#include "weir/process.h"
#include "weir/script.h"

namespace weir::sim {

/// Fails the run at once, with the message `otherwise`, unless `holds` is true. Invariants,
/// workloads, handlers and fakes may call it.
void expect(bool holds, const std::string& otherwise,
            std::source_location where = std::source_location::current());

/// Every payload of type `P` in its log, each partition's in order. Waits for as long as the
/// cluster is out of reach.
template <Payload P>
std::vector<P> logged(weir::Application& application) {
  return detail::payloads_in<P>(detail::read_log(application, decltype(P::type)::kLog));
}

/// A stand-in for an outside service, made by `Deployment::fake`. The service survives the
/// application's crashes, and copies of a fake share it.
template <class Service>
class Fake {
 public:
  /// For Weir's own use.
  Fake(std::string name, std::shared_ptr<Service> service)
      : name_(std::move(name)), service_(std::move(service)) {}

  /// Runs `work(service)` as a remote call, which blocks the calling task. It fails as
  /// `unavailable` if the work was not done, and as `unknown_outcome` if its reply was lost.
  /// `what` names the call in traces and pictures.
  template <class Work, class T = std::invoke_result_t<Work&, Service&>>
  Result<T> call(const std::string& what, Work work) const {
    Result<T> reply = fail(ErrorCode::unavailable, {});
    const Result<void> carried = detail::call_outside(name_, what, [&] {
      if constexpr (std::is_void_v<T>) {
        work(*service_);
        reply = {};
      } else {
        reply.emplace(work(*service_));
      }
    });
    if (!carried) return fail(carried.error());
    return reply;
  }

  /// Reaches the service with no delay and no fault, for invariants.
  Service* operator->() const { return service_.get(); }
  /// Reaches the service with no delay and no fault, for invariants.
  Service& operator*() const { return *service_; }

 private:
  std::string name_;
  std::shared_ptr<Service> service_;
};

/// Everything that runs in a scenario: applications, processes, destinations, fakes, workloads and
/// invariants. The broker's part of it is in the namespace "default". A deployment that has only
/// processes, clients, fakes and checks runs without a broker.
///
/// A scenario's `deploy` function fills in a new deployment for each run, so whatever that function
/// makes lasts for one run. The function is also called once beforehand, to learn the names.
class Deployment {
 public:
  /// Adds an application. Each instance has a host of its own, where `build` is called again after
  /// every crash.
  Deployment& application(std::string name, std::function<void(ApplicationBuilder&)> build,
                          Range instances = {2, 2}) {
    parts_.applications.push_back({std::move(name), std::move(build), instances});
    return *this;
  }

  /// Adds `count` instances of a program of your own. Each has a host and a disk, and `factory` is
  /// called there again after every crash.
  Deployment& process(std::string name, ProcessFactory factory, std::uint32_t count = 1) {
    parts_.processes.push_back({std::move(name), std::move(factory), count});
    return *this;
  }

  /// Adds workers of one of the deployment's queues. A delivery is acknowledged if `handle`
  /// succeeds. If it fails or throws, the message comes again after a tenth of a second for each
  /// of its deliveries so far, and at most five seconds.
  Deployment& worker(std::string name, WorkerOptions options,
                     std::function<Result<void>(Caller&, const Delivery&)> handle,
                     Range instances = {1, 3}) {
    parts_.workers.push_back({std::move(name), std::move(options), std::move(handle), instances});
    return *this;
  }

  /// Adds MQTT devices, each on a host of its own.
  Deployment& device(std::string name, DeviceOptions options) {
    parts_.fleets.push_back({std::move(name), std::move(options)});
    return *this;
  }

  /// Runs a broker although no part needs one, for processes and clients that call it.
  Deployment& broker() {
    parts_.wants_broker = true;
    return *this;
  }

  /// Adds a state that runs the reducer `R`. It is created before any application starts.
  template <Reducer R>
  Deployment& state(StateOptions options) {
    return state(std::move(options), program<R>());
  }
  /// Adds a stream. It is created before any application starts.
  Deployment& stream(StreamOptions options) {
    parts_.streams.push_back(std::move(options));
    return *this;
  }
  /// Adds a queue. It is created before any application starts.
  Deployment& queue(QueueOptions options) {
    parts_.queues.push_back(std::move(options));
    return *this;
  }
  /// Adds a state that runs a byte-level `Program`.
  Deployment& state(StateOptions options, std::shared_ptr<const Program> program) {
    options.program = program->fingerprint().name;
    options.version = program->fingerprint().version;
    parts_.states.push_back({std::move(options), std::move(program)});
    return *this;
  }

  /// Adds an outside service, constructed from `arguments`.
  template <class Service, class... Arguments>
  Fake<Service> fake(std::string name, Arguments&&... arguments) {
    parts_.services.push_back(name);
    return {std::move(name), std::make_shared<Service>(std::forward<Arguments>(arguments)...)};
  }

  /// Adds what the application's users do. Once every application has started, a few tasks call
  /// `act` with an `Application` that has no handlers. No two calls in a run get the same `round`,
  /// and a call that a crash cuts short is not made again.
  Deployment& workload(std::string name,
                       std::function<void(weir::Application&, std::uint64_t round)> act,
                       Range rounds = {20, 40}) {
    parts_.workloads.push_back({std::move(name), std::move(act), rounds});
    return *this;
  }

  /// Like `workload`, for users who have a plain `Client`, or who call a process.
  Deployment& client(std::string name, std::function<void(Caller&, std::uint64_t round)> act,
                     Range rounds = {20, 40}) {
    parts_.clients.push_back({std::move(name), std::move(act), rounds});
    return *this;
  }

  /// Adds a check, which is called once the faults have ended, the timers have fired and every
  /// consumer has caught up. The applications still answer requests then.
  Deployment& invariant(std::string name, std::function<void(weir::Application&)> check) {
    parts_.invariants.push_back({std::move(name), std::move(check)});
    return *this;
  }

  /// Like `invariant`, with what a `client` has.
  Deployment& check(std::string name, std::function<void(Caller&)> holds) {
    parts_.checks.push_back({std::move(name), std::move(holds)});
    return *this;
  }

  /// Names a `sometimes` that a sweep must reach, even if no run comes to its call.
  Deployment& must_reach(std::string mark) {
    parts_.marks.push_back(std::move(mark));
    return *this;
  }

  /// Rehearses an upgrade of a state to the reducer `R`, at a time that the seed draws. The nodes
  /// restart one at a time with both versions, and then the state changes. The old version is
  /// retired once the applications and processes have been upgraded too.
  template <Reducer R>
  Deployment& upgrade_state(std::string name) {
    return upgrade_state(std::move(name), program<R>());
  }
  /// The same for a byte-level `Program`.
  Deployment& upgrade_state(std::string name, std::shared_ptr<const Program> program) {
    parts_.upgrade.states.push_back({{.name = std::move(name)}, std::move(program)});
    return *this;
  }
  /// Rehearses an upgrade of an application: its instances are replaced one at a time, after any
  /// state's upgrade.
  Deployment& upgrade_application(std::string name,
                                  std::function<void(ApplicationBuilder&)> build) {
    parts_.upgrade.applications.push_back({std::move(name), std::move(build)});
    return *this;
  }
  /// The same for a process. The new instances get the disks of the old ones.
  Deployment& upgrade_process(std::string name, ProcessFactory factory) {
    parts_.upgrade.processes.push_back({std::move(name), std::move(factory)});
    return *this;
  }

  /// Sets the virtual time that the applications may take to catch up after the faults, beyond what
  /// the broker gets.
  Deployment& patience(Duration span) {
    parts_.patience = span;
    return *this;
  }

  /// Lets a run pass although a handler has thrown on its last try, and so given up a message.
  Deployment& allow_handler_failures() {
    parts_.handlers_may_fail = true;
    return *this;
  }

  /// Lets a run pass although two deliveries of one message have made different sends.
  Deployment& allow_differing_redeliveries() {
    parts_.redeliveries_may_differ = true;
    return *this;
  }

 private:
  friend detail::Deployed detail::deploy(const std::function<void(Deployment&)>& fill);

  detail::Deployed parts_;
};

/// A deployment and the faults to test it under. Each seed draws its own cluster, settings and
/// subset of the faults.
struct Scenario {
  std::string name;
  /// Fills in the deployment of each run.
  std::function<void(Deployment&)> deploy{};
  /// One line, which the command `list` shows.
  std::string summary{};
  /// The cluster sizes that a seed draws from, each from 1 to 7. Each entry has the same chance.
  std::vector<std::uint32_t> nodes{1, 2, 3, 3, 3, 3, 4};
  /// Further nodes, which a `membership` fault may add.
  Range spares{0, 1};
  /// How many faults a seed draws.
  Range fault_count{3, 8};
  /// The kinds of fault to draw from. Empty means the default ones (docs/testing.md).
  std::vector<FaultSpec> faults{};
  /// Not part of the API: the workloads of Weir's own scenarios.
  std::shared_ptr<const detail::Recipe> recipe{};
  /// Faults that every run has. With these, a seed draws others only if `faults` lists some.
  std::vector<DirectedFault> script{};
};

/// The outcome of `check`.
struct Verdict {
  bool passed = false;
  /// What broke and how to replay it, or else what was run.
  std::string report;
};

/// Runs a scenario with the seeds from 1 to `seeds`, in forked processes, up to the first failure.
/// The failing run is shrunk, and its plan is saved in the current directory.
///
/// WEIR_SEEDS overrides `seeds`. WEIR_SEED runs that seed alone, and WEIR_PLAN runs that plan if it
/// is this scenario's, both without forking. WEIR_VERBOSE adds the counts of faults, checks and
/// probes to the report.
[[nodiscard]] Verdict check(const Scenario& scenario, std::uint64_t seeds);

/// The `main` of a program that has every command of `weir-sim`, for these scenarios. Returns the
/// exit status.
int main(int argc, const char* const* argv, const std::vector<Scenario>& scenarios);

}  // namespace weir::sim
