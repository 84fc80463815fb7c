#include "sim/deployment/devices.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <utility>

#include "sim/deployment/caller.h"
#include "sim/deployment/deployment.h"
#include "sim/mqtt/line.h"
#include "sim/workloads/pace.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPingInterval = 500ms;
constexpr int kPingsUntilGivenUp = 6;
constexpr std::uint16_t kKeepAliveSeconds = 5;
constexpr Duration kPublishTimeout = 30s;

class OwnDevice final : public HostCaller<MqttDevice> {
 public:
  OwnDevice(Stage& stage, const Session& session, const DeviceOptions& options, std::string id)
      : HostCaller(stage, session),
        options_(options),
        id_(std::move(id)),
        who_(fmt::format("{}@{}", id_, process_.host().name())),
        timer_(process_.environment().clock) {
    process_.environment().tasks.post([this] { connect(); });
    process_.start([this] { read_inbox(); });
  }

  [[nodiscard]] const std::string& id() const override { return id_; }

  Result<void> publish(const std::string& topic, const std::string& payload, bool retain) override {
    stage_.journal.note(who_, "publishes to " + topic);
    const Result<void> result = await<void>(environment(), [&](Completion<void> done) {
      do {
        ++last_id_;
      } while (last_id_ == 0 || outbox_.contains(last_id_));
      const mqtt::Note note{topic, payload, 1, last_id_, retain};
      Unanswered& sent =
          outbox_.try_emplace(last_id_, note, std::move(done), environment().clock).first->second;
      sent.timeout.set(kPublishTimeout, [this, id = last_id_] {
        answer(id, fail(ErrorCode::unknown_outcome, "no node acknowledged it in time"));
      });
      if (accepted_) transmit(sent);
    });
    stage_.rollout.count_operation(result ? Status::ok : Status::unknown);
    if (result) stage_.take_step(stage_.step_here(Aim::acknowledgement));
    return result;
  }

 private:
  struct Unanswered {
    Unanswered(mqtt::Note what, Completion<void> then, Clock& clock)
        : note(std::move(what)), done(std::move(then)), timeout(clock) {}

    mqtt::Note note;
    Completion<void> done;
    Timer timeout;
  };
  struct Arrival {
    mqtt::Note note;
    std::uint64_t connection = 0;
  };

  void connect() {
    const NodeId node(1 + random(stage_.plan.all_nodes()));
    line_ = std::make_unique<mqtt::Line>(
        environment().network, mqtt_address_of(node), speech_,
        mqtt::Line::Events{[this](const mqtt::Heard& heard) { on_heard(heard); },
                           [this] { hang_up(); }});
    line_->send(speech_.connect({id_, /*clean=*/false, kKeepAliveSeconds}));
    unanswered_pings_ = 0;
    timer_.set(kPingInterval, [this] { ping(); });
  }

  void hang_up() {
    if (std::exchange(accepted_, false)) stage_.journal.note(who_, "has lost its connection");
    line_.reset();
    ++connection_;
    timer_.set(kRetryPause, [this] { connect(); });
  }

  void ping() {
    if (++unanswered_pings_ > kPingsUntilGivenUp) return hang_up();
    if (accepted_) line_->send(mqtt::packet(mqtt::Kind::pingreq, 0, {}));
    timer_.set(kPingInterval, [this] { ping(); });
  }

  void on_heard(const mqtt::Heard& heard) {
    unanswered_pings_ = 0;
    if (heard.kind == mqtt::Kind::connack) return heard.code == 0 ? on_accepted() : hang_up();
    if (heard.kind == mqtt::Kind::puback) return answer(heard.id, {});
    if (heard.kind == mqtt::Kind::suback) return on_subscribed(heard.codes);
    if (heard.kind != mqtt::Kind::publish) return;
    inbox_.push_back({heard, connection_});
    if (reader_) reader_->wake();
  }

  void on_accepted() {
    accepted_ = true;
    stage_.journal.note(who_, "is connected");
    if (options_.filters.empty()) stage_.rollout.subscribed_devices.insert(id_);
    if (!stage_.rollout.subscribed_devices.contains(id_)) {
      std::vector<mqtt::Wish> wishes;
      for (const std::string& filter : options_.filters) wishes.emplace_back(filter, 1);
      line_->send(speech_.subscribe(UINT16_MAX, wishes));
    }
    for (auto& [id, unanswered] : outbox_) transmit(unanswered);
  }

  void on_subscribed(const std::vector<unsigned>& codes) {
    const auto refused = std::ranges::find(codes, 0x80U);
    if (refused == codes.end()) return void(stage_.rollout.subscribed_devices.insert(id_));
    stage_.journal.keep_complaint(who_, fmt::format("its filter '{}' was refused",
                                                    options_.filters.at(refused - codes.begin())));
    hang_up();
  }

  void transmit(Unanswered& unanswered) {
    line_->send(speech_.publish(unanswered.note));
    unanswered.note.duplicate = true;
  }

  void answer(std::uint16_t id, Result<void> result) {
    if (const auto found = outbox_.extract(id)) found.mapped().done(std::move(result));
  }

  void read_inbox() {
    reader_ = environment().tasks.waker();
    for (;; inbox_.pop_front()) {
      while (inbox_.empty()) environment().tasks.block();
      const Arrival& arrival = inbox_.front();
      // The broker sends it again on the new connection.
      if (arrival.connection != connection_) continue;
      const Message message{arrival.note.topic, arrival.note.payload};
      stage_.journal.note(who_, "receives from " + message.topic);
      stage_.tell_handling(Aim::handling, message);
      if (options_.receive) options_.receive(*this, message);
      stage_.tell_handling(Aim::handled, message);
      stage_.rollout.count_operation(Status::ok);
      if (arrival.note.qos == 0 || arrival.connection != connection_) continue;
      line_->send(mqtt::acknowledgement(mqtt::Kind::puback, arrival.note.id));
    }
  }

  const DeviceOptions& options_;
  std::string id_;
  std::string who_;
  mqtt::Speech speech_;
  std::unique_ptr<mqtt::Line> line_;
  /// Counts the connections that have ended.
  std::uint64_t connection_ = 0;
  bool accepted_ = false;
  int unanswered_pings_ = 0;
  Timer timer_;
  std::uint16_t last_id_ = 0;
  std::map<std::uint16_t, Unanswered> outbox_;
  std::deque<Arrival> inbox_;
  std::shared_ptr<Waker> reader_;
};

}  // namespace

Application::Job own_device_task(Stage& stage, const TaskPlan& task) {
  const DeviceOptions& options =
      std::ranges::find(stage.rollout.parts.fleets, task.name, &Deployed::Fleet::name)->options;
  std::vector<std::string>& ids = stage.rollout.devices[task.name];
  ids.push_back(host_of(task.name, static_cast<std::uint32_t>(ids.size())));
  return [&stage, &task, &options, id = ids.back(),
          pace = std::optional<Pace>()](Session& session) mutable {
    auto& device = session.process().make<OwnDevice>(stage, session, options, id);
    if (options.act) {
      play_rounds(stage, session, task, pace,
                  [&](std::uint64_t round) { options.act(device, round); });
    }
    stage.outlast_faults(session);
  };
}

std::optional<std::string> undelivered_messages(const Stage& stage, Client& client) {
  for (const auto& [name, ids] : stage.rollout.devices) {
    const Result<MqttSessionPage> page = client.mqtt_sessions({.prefix = name + "-"});
    if (!page) return page.error().message;
    for (const MqttSession& session : page->sessions) {
      if (session.backlog == 0 || std::ranges::count(ids, session.name.client) == 0) continue;
      return fmt::format("the device {} has {} messages to get", session.name.client,
                         session.backlog);
    }
  }
  return std::nullopt;
}

}  // namespace weir::sim
