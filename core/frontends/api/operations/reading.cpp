// Reads streams, and manages their consumers.

#include <utility>

#include "core/client/tools/places.h"
#include "core/frontends/api/routes.h"
#include "core/frontends/api/stream_read.h"

namespace weir::api {
namespace {

/// Makes a read's passes, and waits between them without a task. The exchange owns it.
class Follower : public std::enable_shared_from_this<Follower> {
 public:
  explicit Follower(CallPointer call)
      : call_(std::move(call)),
        clock_(call_->delegate.context.environment.clock),
        read_(std::make_shared<StreamRead>(call_->fields(),
                                           call_->delegate.context.environment.random.next())),
        wait_until_(clock_.now() +
                    call_->fields().duration("wait", kLongestWait).value_or(Duration())),
        deadline_(clock_) {}

  void pass() {
    bindings_ = call_->delegate.context.gateway.bindings();
    news_.reset();
    deadline_.cancel();
    call_->delegate.errands.run(
        [read = read_](Client& client) { read->pass(client); }, call_->exchange.wanted(),
        [weak = weak_from_this(), claim = call_->claim](const Result<void>& passed) {
          if (const auto self = weak.lock()) self->on_passed(passed);
        });
  }

 private:
  void on_passed(const Result<void>& passed) {
    if (!passed) return call_->fail(passed.error());
    if (const Result<void> login = call_->check_login(); !login) return call_->fail(login.error());
    if (!read_->is_idle() || clock_.now() >= wait_until_) return reply();
    news_ = std::make_shared<Callback>([this] { pass(); });
    for (const Watches::Spot& end : read_->ends()) call_->delegate.watches.add(end, news_);
    rest();
  }

  /// No watch tells of a partition that is added meanwhile.
  void rest() {
    constexpr Duration kLookInterval = std::chrono::seconds(1);
    if (clock_.now() >= wait_until_) return shared_from_this()->reply();
    if (bindings_ != call_->delegate.context.gateway.bindings()) return pass();
    deadline_.set(std::min(wait_until_ - clock_.now(), kLookInterval), [this] { rest(); });
  }

  void reply() {
    if (!read_->holds_claims()) return call_->reply(read_->reply());
    // A consumer that moved past a response which nobody read would lose its messages.
    const std::shared_ptr<bool> arrived(
        new bool(false), [tracer = call_->delegate.context.tracer](const bool* confirmed) {
          tracer.probe(Probe::http_reply_unconfirmed, !*confirmed);
          delete confirmed;
        });
    call_->reply(read_->reply(), std::nullopt, [read = read_, claim = call_->claim, arrived] {
      *arrived = true;
      read->commit();
    });
  }

  CallPointer call_;
  Clock& clock_;
  std::shared_ptr<StreamRead> read_;
  MonotonicTime wait_until_;
  /// As of the last pass.
  CatalogVersion bindings_;
  std::shared_ptr<Callback> news_;
  Timer deadline_;
};

void read_messages(const CallPointer& call) {
  const auto follower = std::make_shared<Follower>(call);
  call->exchange.keep(follower);
  follower->pass();
}

Json list_consumers(const Errand& errand) {
  return {{"consumers",
           tools::array_of(must(tools::consumers_of(errand.fields.text("stream"), errand.client)),
                           tools::consumer_json)}};
}

Result<tools::ConsumerReport> named_consumer(const Errand& errand) {
  return tools::find_consumer(errand.fields.required("stream"), errand.fields.required("consumer"),
                              errand.client);
}

Json show_consumer(const Errand& errand) {
  return tools::consumer_json(must(named_consumer(errand)));
}

Json commit_consumer(const Errand& errand) {
  const Fields& fields = errand.fields;
  const std::optional<Cursor> cursor = Cursor::parse(fields.required("next"));
  if (!cursor) reject("'next' is not the cursor that a read has given");
  commit_cursor(errand.client, fields.required("stream"), fields.required("consumer"), *cursor);
  return tools::consumer_json(stepwise(named_consumer(errand)));
}

Json reset_consumer(const Errand& errand) {
  const Fields& fields = errand.fields;
  stepwise(errand.client.reset_consumer(fields.required("stream"), fields.required("consumer"),
                                        must(tools::parse_position(fields.required("to"))),
                                        fields.number<std::uint32_t>("partition")));
  return tools::consumer_json(stepwise(named_consumer(errand)));
}

Json delete_consumer(const Errand& errand) {
  const std::string name = errand.fields.required("consumer");
  stepwise(errand.client.delete_consumer(errand.fields.required("stream"), name));
  return tools::deleted_json(name);
}

}  // namespace

Routes reading_routes() {
  constexpr std::string_view kConsumer = "/v1/streams/{stream}/consumers/{consumer}";
  return {{"GET", "/v1/streams/{stream}/messages", "readMessages", "Read a stream",
           "partition from count wait consumer:reader commit filter contains", "Messages",
           read_messages},
          {"GET", "/v1/consumers", "listConsumers", "List the consumers of one stream, or of all",
           "stream", "Consumers", errand<list_consumers>},
          {"GET", kConsumer, "getConsumer", "Show a consumer's positions, lag and claims", "",
           "Consumer", errand<show_consumer>},
          {"DELETE", kConsumer, "deleteConsumer", "Delete a consumer and its positions", "",
           "Deleted", errand<delete_consumer>},
          {"POST", "/v1/streams/{stream}/consumers/{consumer}/commit", "commitConsumer",
           "Move a consumer past what was read with commit=false", "next!", "Consumer",
           errand<commit_consumer>},
          {"POST", "/v1/streams/{stream}/consumers/{consumer}/reset", "resetConsumer",
           "Move a consumer's positions; its handlers' effects will happen again",
           "to:position! partition", "Consumer", errand<reset_consumer>}};
}

}  // namespace weir::api
