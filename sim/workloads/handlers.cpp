#include "sim/workloads/handlers.h"

#include <fmt/format.h>

#include <charconv>
#include <map>
#include <stdexcept>
#include <utility>

namespace weir::sim {
namespace {

constexpr std::string_view kSignature = "delivery-";
constexpr const char* kGenerationHeader = "sim-generation";
/// A message's handler throws by chance at most this often in a run, so that only `Mood::fail` is
/// final.
constexpr std::uint32_t kMaxStumbles = 2;

/// One call of a handler.
class Shift {
 public:
  Shift(Stage& stage, const ConsumerPlan& plan, const std::string& instance, Context& context,
        const std::string& token)
      : stage_(stage),
        plan_(plan),
        context_(context),
        rng_(context.random()),
        handling_(stage.journal.evidence.tracking.handlings.emplace_back()) {
    const StoredMessage& stored = context.message();
    handling_ = {HandlingId(stage.journal.evidence.tracking.handlings.size()),
                 plan.name,
                 std::stoull(std::string(header_of(stored.message, kGenerationHeader).value())),
                 stored.offset,
                 token,
                 context.idempotency_key(),
                 stage.journal.now()};
    signature_ = fmt::format("{}{}", kSignature, handling_.id);
    stage.journal.note(instance, describe(handling_));
    if (stage.journal.on_step) stage.journal.on_step({Aim::handling});
  }

  Result<std::string> perform(const std::string& key, Mood mood) {
    std::string reply = signature_;
    dawdle(mood);
    if (plan_.once) {
      handling_.learned["once"] = context_.once("once", [this] { return signature_; });
    }
    if (plan_.publishes) {
      publish(Sink::event, key);
      dawdle(mood);
      // Publishes to a partition other than the tracked one, so that either can be lost without the
      // other.
      publish(Sink::command, key);
    }
    if (plan_.access != StateUse::none) reply += " " + use_state(register_for(stage_.plan, key));
    dawdle(mood);
    if (plan_.feed != Feed::event) handling_.owed.push_back(Sink::result);
    if (mood == Mood::fail) handling_.owed.push_back(Sink::error);
    handling_.ended = stage_.journal.now();
    if (mood == Mood::fail) throw std::runtime_error(signature_);
    if (mood == Mood::reject) return reject(signature_);
    return reply;
  }

 private:
  void dawdle(Mood mood) {
    if (plan_.effort > Duration{} && rng_.percent(40))
      context_.sleep(rng_.between({}, plan_.effort));
    // The last try of a handler that is meant to fail must still make its sends.
    if (mood != Mood::fail && rng_.percent(plan_.stumble_percent) &&
        ++stage_.stumbles[{plan_.name, handling_.token}] <= kMaxStumbles) {
      throw std::runtime_error("the handler has stumbled");
    }
  }

  void publish(Sink sink, const std::string& key) {
    Message message{fmt::format("${}", name(sink)), signature_};
    if (!key.empty()) message.key = key;
    context_.publish(std::move(message));
    handling_.owed.push_back(sink);
  }

  /// Returns what a query has found.
  std::string use_state(const RegisterName& target) {
    if (plan_.access == StateUse::query) {
      return context_.query({target.state, "trail " + target.key, target.key}).value();
    }
    const Async<Receipt> receipt = context_.execute(
        {target.state, fmt::format("write {} {}", target.key, signature_), target.key});
    handling_.owed.push_back(Sink::state);
    if (plan_.access == StateUse::execute) handling_.learned["execute"] = receipt.get().result;
    return {};
  }

  Stage& stage_;
  const ConsumerPlan& plan_;
  Context& context_;
  Rng rng_;
  Handling& handling_;
  std::string signature_;
};

template <Feed feed>
struct Clerk {
  Stage& stage;
  const ConsumerPlan& plan;
  std::string instance;

  [[nodiscard]] ConsumerSettings consumer() const {
    return {.name = plan.name,
            .threads = plan.threads,
            .max_fetch_size = plan.max_fetch_size,
            .max_wait = plan.max_wait,
            .min_index = Offset(0),
            .type_filter = plan.filtered ? "sim\\.Note" : "",
            .single_tracker = plan.single_tracker,
            .error_handler = ErrorHandler::retry(kMaxStumbles, plan.retry_pause)};
  }

  auto handle(const Note<feed>& note, Context& context) const {
    Result<std::string> reply =
        Shift(stage, plan, instance, context, note.token).perform(note.key, note.mood);
    if constexpr (feed == Feed::event) {
      return reply.map([](const std::string& /*unwanted*/) {});
    } else {
      return reply;
    }
  }
};

/// A handler is not told its claim, so this interceptor writes the generation on each message.
BatchInterceptor claim_recorder(Journal& journal) {
  return [&journal](Batch& batch, const std::function<void()>& next) {
    journal.evidence.tracking.consumers.at(batch.consumer)
        .claims.try_emplace(batch.claim.epoch, Sighting{batch.claim, {}, journal.now()});
    for (StoredMessage& each : batch.messages) {
      each.message.headers.push_back({kGenerationHeader, std::to_string(batch.claim.generation)});
    }
    next();
  };
}

/// Records each stored position, with the interval in which the store happened. The interval begins
/// at the tracker's previous step, since a tracker traces that step before it sends its position.
class StoreRecorder {
 public:
  explicit StoreRecorder(Journal& journal) : journal_(&journal) {}

  void operator()(const TrackingEvent& event) {
    using Step = TrackingEvent::Step;
    journal_->track(event);
    if (event.consumer.empty()) return;
    const Moment now = journal_->now();
    const Moment before = std::exchange(latest_[{event.consumer, event.tracker}], now);
    const auto note = [&](std::string_view what, std::uint64_t number) {
      journal_->note(event.instance,
                     fmt::format("{} claim {} {} {}", event.consumer, event.claim, what, number));
    };
    if (event.step == Step::claimed) note("has segments:", event.count);
    if (event.step == Step::refused) note("is refused position", event.index.value);
    if (event.step != Step::stored) return;
    note("has stored position", event.index.value);
    journal_->evidence.tracking.consumers.at(event.consumer)
        .stores.push_back({event.claim, event.index, before, now});
  }

 private:
  Journal* journal_;
  std::map<std::pair<std::string, std::uint32_t>, Moment> latest_;
};

}  // namespace

RegisterName register_for(const Plan& plan, std::string_view key) {
  return {plan.states.front().options.name, std::string(kHandlersKeys).append(key)};
}

std::vector<HandlingId> handlings_in(std::string_view bytes) {
  std::vector<HandlingId> found;
  for (std::size_t at = 0; (at = bytes.find(kSignature, at)) != std::string_view::npos;) {
    at += kSignature.size();
    std::from_chars(bytes.data() + at, bytes.data() + bytes.size(), found.emplace_back().value);
  }
  return found;
}

ApplicationBuilder build_instance(Stage& stage, const std::string& instance) {
  ApplicationBuilder builder;
  builder.options.instance = instance;
  builder.options.batch_interceptors = {claim_recorder(stage.journal)};
  builder.options.trace = StoreRecorder(stage.journal);
  for (const ConsumerPlan& plan : stage.plan.consumers) {
    if (plan.feed == Feed::event) builder.add(Clerk<Feed::event>{stage, plan, instance});
    if (plan.feed == Feed::command) builder.add(Clerk<Feed::command>{stage, plan, instance});
    if (plan.feed == Feed::query) builder.add(Clerk<Feed::query>{stage, plan, instance});
  }
  return builder;
}

}  // namespace weir::sim
