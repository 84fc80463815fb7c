#pragma once

// An application's own handlers, against the real broker, in virtual time and under seeded faults
// (docs/testing.md). Link `weir::sim`.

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
#include "weir/detail/deployment.h"
#include "weir/faults.h"

namespace weir::sim {

/// Fails the run at once unless it `holds`. Invariants, workloads, handlers and fakes may call it.
void expect(bool holds, const std::string& otherwise,
            std::source_location where = std::source_location::current());

/// Every `P` that its log holds, in order. It waits for as long as the cluster is out of reach.
template <Payload P>
std::vector<P> logged(weir::Application& application) {
  return detail::payloads_in<P>(detail::read_log(application, decltype(P::type)::kLog));
}

/// An outside service. It survives the application's crashes, and copies share it.
template <class Service>
class Fake {
 public:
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

  /// These two have no delay and no fault, for invariants.
  Service* operator->() const { return service_.get(); }
  Service& operator*() const { return *service_; }

 private:
  std::string name_;
  std::shared_ptr<Service> service_;
};

/// All that runs around the broker, in the namespace "default". A function fills one in anew for
/// each run, so what that function makes is shared by its parts, and lasts for one run. It is also
/// called beforehand, to learn the names.
class Deployment {
 public:
  /// Each instance has a host of its own, where `build` is called again after every crash.
  Deployment& application(std::string name, std::function<void(ApplicationBuilder&)> build,
                          Range instances = {2, 2}) {
    parts_.applications.push_back({std::move(name), std::move(build), instances});
    return *this;
  }

  /// These three exist before any application starts.
  template <Reducer R>
  Deployment& state(StateOptions options) {
    return state(std::move(options), program<R>());
  }
  Deployment& stream(StreamOptions options) {
    parts_.streams.push_back(std::move(options));
    return *this;
  }
  Deployment& queue(QueueOptions options) {
    parts_.queues.push_back(std::move(options));
    return *this;
  }
  /// For a program that is no reducer.
  Deployment& state(StateOptions options, std::shared_ptr<const Program> program) {
    options.program = program->fingerprint().name;
    options.version = program->fingerprint().version;
    parts_.states.push_back({std::move(options), std::move(program)});
    return *this;
  }

  template <class Service, class... Arguments>
  Fake<Service> fake(std::string name, Arguments&&... arguments) {
    parts_.services.push_back(name);
    return {std::move(name), std::make_shared<Service>(std::forward<Arguments>(arguments)...)};
  }

  /// What the application's users do. Once every application has started, a few tasks call `act`
  /// with an application that has no handlers. No two calls in a run get the same `round`, and one
  /// that a crash cuts short is not made again.
  Deployment& workload(std::string name,
                       std::function<void(weir::Application&, std::uint64_t round)> act,
                       Range rounds = {20, 40}) {
    parts_.workloads.push_back({std::move(name), std::move(act), rounds});
    return *this;
  }

  /// Called once the faults have ended and every consumer has caught up. The applications still
  /// answer requests.
  Deployment& invariant(std::string name, std::function<void(weir::Application&)> check) {
    parts_.invariants.push_back({std::move(name), std::move(check)});
    return *this;
  }

  /// The virtual time that the applications may take to catch up, beyond what the broker gets.
  Deployment& patience(Duration span) {
    parts_.patience = span;
    return *this;
  }

  /// Otherwise a run fails if a handler has thrown for the last time, and so given up a message.
  Deployment& allow_handler_failures() {
    parts_.handlers_may_fail = true;
    return *this;
  }

 private:
  friend detail::Deployed detail::deploy(const std::function<void(Deployment&)>& fill);

  detail::Deployed parts_;
};

/// A family of runs. Each seed draws its own cluster, settings and subset of the faults.
struct Scenario {
  std::string name;
  std::function<void(Deployment&)> deploy{};
  /// One line, for `list`.
  std::string summary{};
  /// The cluster's size, from 1 to 7. Each entry has the same chance.
  std::vector<std::uint32_t> nodes{1, 2, 3, 3, 3, 3, 4};
  /// Further nodes, which a `membership` fault may add.
  Range spares{0, 1};
  /// How many faults a seed draws.
  Range fault_count{3, 8};
  /// Empty means the usual ones (docs/testing.md).
  std::vector<FaultSpec> faults{};
  /// Weir's own scenarios add workloads whose every call its checks judge. Not part of the API.
  std::shared_ptr<const detail::Recipe> recipe{};
};

struct Verdict {
  bool passed = false;
  /// What broke and how to replay it, or else what was run.
  std::string report;
};

/// Runs the seeds from 1 on, in forked processes, up to the first failure. That one is shrunk, and
/// its plan is saved in the current directory.
///
/// WEIR_SEEDS overrides the number. WEIR_SEED runs that seed alone, and WEIR_PLAN that plan if it
/// is this scenario's, both without forking.
[[nodiscard]] Verdict check(const Scenario& scenario, std::uint64_t seeds);

/// Every command of `weir-sim`, over these scenarios. Returns the exit status.
int main(int argc, const char* const* argv, const std::vector<Scenario>& scenarios);

}  // namespace weir::sim
