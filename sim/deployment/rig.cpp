#include <fmt/format.h>

#include <utility>

#include "core/client/tracking/responses.h"
#include "sim/deployment/deployment.h"
#include "sim/deployment/instances.h"
#include "sim/deployment/services.h"
#include "sim/plan/duration.h"
#include "sim/run/ending.h"
#include "sim/workloads/tracking.h"
#include "sim/workloads/workloads.h"

namespace weir::sim::detail {
namespace {

Plan quiet_plan(const std::function<void(Deployment&)>& fill, const Deployed& deployed) {
  Plan plan{.scenario = "fixture", .deploy = fill};
  for (const Part& part : parts_of(deployed)) {
    if (!part.instances) continue;
    const std::uint32_t rounds = part.workload == Workload::instance ? 1 : 0;
    plan.clients.push_back(
        {.tasks = {{.workload = part.workload, .rounds = rounds, .name = part.name}}});
  }
  return plan;
}

}  // namespace

class Rig::Impl {
 public:
  Impl(const std::function<void(Deployment&)>& fill, Deployed deployed)
      : plan_(quiet_plan(fill, deployed)), stage_(plan_, nullptr, std::move(deployed)) {
    if (const Result<void> valid = validate(stage_.rollout.parts); !valid)
      broken_ = valid.error().message;
    if (stage_.rollout.parts.applications.empty()) broken_ = "the deployment has no application";
    stage_.faults_over = true;
    stage_.cluster.server(NodeId(1)).start();
    start_log_creation(stage_);
    perform([](Session&) {});
    if (!broken_.empty()) return;
    for (ProgramHost& program : stage_.programs) program.release();
    start_workloads(stage_);
    perform([this](Session& session) {
      await_applications(stage_, session);
      sender_ =
          &administrator_.process()->make<weir::Application>(launch(session, administrator_, {}));
      await_rest(stage_, session);
    });
  }

  Result<Aftermath> send(const Message& message, bool is_request) {
    const auto aftermath = std::make_shared<Aftermath>();
    perform([this, message, is_request, aftermath](Session& session) {
      if (!stage_.rollout.halted.empty()) {
        throw Failure{"plan", "the consumer " + stage_.rollout.halted +
                                  " has stopped for an earlier failure"};
      }
      if (is_request) {
        aftermath->result = sender_->request(message).get();
      } else if (const auto failure = tracking::failure_in(sender_->publish(message).get())) {
        throw Failure{"plan", "the message was not stored: " + failure->message};
      }
      await_rest(stage_, session);
      aftermath->events = news(weir::Log::event, message);
      aftermath->commands = news(weir::Log::command, message);
      aftermath->failures = payloads_in<HandlerFailure>(news(weir::Log::error, message));
    });
    if (!broken_.empty()) return fail(ErrorCode::aborted, broken_);
    return std::move(*aftermath);
  }

 private:
  /// The log's new messages. The rig was at rest, so the first in the log that `sent` went to is
  /// `sent` itself.
  std::vector<StoredMessage> news(weir::Log log, const Message& sent) {
    std::vector<StoredMessage> messages = read_log(*sender_, log, seen_[log]);
    if (messages.empty()) return messages;
    seen_[log] = messages.back().offset + 1;
    if (sent.topic == stream_of(log)) messages.erase(messages.begin());
    return messages;
  }

  void perform(Application::Job job) {
    if (!broken_.empty()) return;
    const Running running(stage_);
    const Duration patience = stage_.rollout.parts.patience;
    const auto done = [this] { return administrator_.idle(); };
    administrator_.start("fixture", std::move(job));
    try {
      if (wait_patiently(stage_, done, liveness_bound(plan_), patience)) return;
      broken_ =
          fmt::format("the application has not come to rest within {} of virtual time: {}",
                      format_duration(liveness_bound(plan_) + patience), stage_.rollout.unrest);
    } catch (const Failure& failure) {
      broken_ = failure.message;
    }
  }

  Plan plan_;
  Stage stage_;
  Application& administrator_ = stage_.administrator(kStateNamespace);
  weir::Application* sender_ = nullptr;
  std::map<weir::Log, Offset> seen_;
  /// Empty while all is well.
  std::string broken_;
};

Rig::Rig(const std::function<void(Deployment&)>& fill)
    : impl_(std::make_unique<Impl>(fill, deploy(fill))) {}
Rig::~Rig() = default;

Result<Aftermath> Rig::send(const Message& message, bool is_request) {
  return impl_->send(message, is_request);
}

}  // namespace weir::sim::detail
