// Counts from many partitions at once. A partition that is slow to answer leaves a gap, and holds
// nothing up: these are looked at when the cluster is in trouble.

#include <array>
#include <deque>
#include <map>
#include <utility>

#include "core/frontends/api/routes.h"
#include "core/frontends/kafka/group_lags.h"

namespace weir::api {
namespace {

constexpr Duration kSurveyTime = std::chrono::seconds(2);

class Survey : public std::enable_shared_from_this<Survey> {
 public:
  explicit Survey(CallPointer call)
      : call_(std::move(call)),
        clock_(call_->delegate.context.environment.clock),
        deadline_(clock_.now() + kSurveyTime) {}

  void start() {
    const wire::ClusterMap& map = call_->delegate.session.cluster().map();
    if (map.version == CatalogVersion())
      return call_->fail(Error{ErrorCode::unavailable, "no node has told of the namespace yet"});
    for (const wire::DestinationMap& each : map.destinations) {
      if (each.kind == wire::DestinationKind::stream) add_stream(each);
      if (each.kind == wire::DestinationKind::queue) add_queue(each);
    }
    advance();
  }

 private:
  struct Destination {
    std::string name;
    std::vector<std::string> bindings;
    std::size_t partitions = 0;
    /// The questions that have not been answered.
    std::size_t gaps = 0;
  };
  struct Consumer {
    std::string application;
    std::uint64_t lag = 0;
    std::size_t trackers = 0;
  };
  struct Stream : Destination {
    std::uint64_t stored = 0;
    std::uint64_t kept = 0;
    std::map<std::string, Consumer> consumers{};
  };
  struct Queue : Destination {
    QueueCounts counts{};
  };

  static Destination about(const wire::DestinationMap& map) {
    return {map.options.name, map.options.bindings, map.partitions.size()};
  }

  void add_stream(const wire::DestinationMap& map) {
    Stream& stream = streams_.emplace_back(Stream{about(map)});
    ask_each<wire::Bounds>(map, stream, client::stream_query(wire::GetBounds{/*roughly=*/true}),
                           [&stream](const wire::Bounds& bounds) {
                             stream.stored += bounds.next.value;
                             stream.kept += bounds.next - bounds.earliest;
                           });
    ask_each<wire::Paged<ConsumerInfo>>(map, stream, client::stream_query(wire::GetConsumers{}),
                                        [&stream](const wire::Paged<ConsumerInfo>& page) {
                                          for (const ConsumerInfo& info : page.first) {
                                            Consumer& consumer = stream.consumers[info.name];
                                            consumer.application = info.application;
                                            consumer.lag += info.lag;
                                            consumer.trackers += info.claims.size();
                                          }
                                        });
  }

  void add_queue(const wire::DestinationMap& map) {
    Queue& queue = queues_.emplace_back(Queue{about(map)});
    static const wire::QueueQuery question = wire::GetCounts{};
    ask_each<QueueCounts>(
        map, queue, {weir::Route{}, encode(question)},
        [&queue](const QueueCounts& counts) { queue.counts = wire::sum_of(queue.counts, counts); });
  }

  template <class Answer>
  void ask_each(const wire::DestinationMap& map, Destination& destination, const wire::Query& query,
                std::function<void(const Answer&)> add) {
    for (std::uint32_t partition = 0; partition < map.partitions.size(); ++partition) {
      ++destination.gaps;
      questions_.emplace_back(
          [=, this, &destination, place = client::Place{map.kind, destination.name, partition}] {
            call_->delegate.session.operations().long_poll<Answer>(
                place, query, Duration(), deadline_ - clock_.now(),
                call_->delegate.guard(
                    [self = shared_from_this(), &destination, add](const Result<Answer>& answer) {
                      if (answer) add(*answer);
                      if (answer) --destination.gaps;
                      --self->open_;
                      self->advance();
                    }));
          });
    }
  }

  void advance() {
    constexpr std::size_t kMaxOpen = 512;
    for (; !questions_.empty() && open_ < kMaxOpen && clock_.now() < deadline_;
         questions_.pop_front()) {
      ++open_;
      questions_.front()();
    }
    if (open_ == 0) call_->reply(tools::text_of(report()));
  }

  [[nodiscard]] Json report() const {
    const auto common = [](const Destination& each) {
      return Json{
          {"name", each.name}, {"bindings", each.bindings}, {"partitions", each.partitions}};
    };
    Json whole{{"streams", Json::array()}, {"queues", Json::array()}};
    for (const Stream& stream : streams_) {
      Json& entry = whole["streams"].emplace_back(common(stream));
      entry["stored"] = stream.gaps == 0 ? Json(stream.stored) : Json();
      entry["kept"] = stream.gaps == 0 ? Json(stream.kept) : Json();
      entry["consumers"] = Json::array();
      for (const auto& [name, consumer] : stream.consumers) {
        entry["consumers"].push_back({{"name", name},
                                      {"application", consumer.application},
                                      {"lag", stream.gaps == 0 ? Json(consumer.lag) : Json()},
                                      {"trackers", consumer.trackers}});
      }
    }
    for (const Queue& queue : queues_)
      whole["queues"].emplace_back(common(queue))["counts"] =
          queue.gaps == 0 ? tools::counts_json(queue.counts) : Json();
    return whole;
  }

  CallPointer call_;
  Clock& clock_;
  MonotonicTime deadline_;
  std::deque<Stream> streams_;
  std::deque<Queue> queues_;
  std::deque<Callback> questions_;
  std::size_t open_ = 0;
};

void show_activity(const CallPointer& call) { std::make_shared<Survey>(call)->start(); }

Json group_json(const wire::GroupReport& group, const kafka::GroupLags::Lags& lags) {
  constexpr std::array kPhases{"empty", "joining", "syncing", "stable"};
  Json topics = Json::array();
  for (auto each = lags.lower_bound({group.name, ""});
       each != lags.end() && each->first.first == group.name; ++each)
    topics.push_back({{"topic", each->first.second}, {"lag", each->second}});
  return {{"name", group.name},
          {"user", group.user},
          {"state", kPhases.at(static_cast<std::size_t>(group.phase) % kPhases.size())},
          {"members", tools::array_of(group.members,
                                      [](const wire::GroupReport::Member& member) {
                                        return Json{{"id", member.id},
                                                    {"client", member.client},
                                                    {"host", member.host}};
                                      })},
          {"topics", std::move(topics)}};
}

template <class Answer>
void ask_groups(const CallPointer& call, const wire::GroupQuery& query,
                std::function<void(Answer)> answered) {
  call->delegate.session.operations().long_poll<Answer>(
      {wire::DestinationKind::groups, std::string(wire::kGroupsName)},
      {weir::Route{}, encode(query)}, Duration(), call->delegate.context.config.timeout,
      call->delegate.guard([call, answered = std::move(answered)](Result<Answer> answer) {
        if (answer) return answered(std::move(*answer));
        // No Kafka client has joined a group in this namespace yet.
        if (answer.error().code == ErrorCode::not_found)
          return call->reply(R"({"groups":[],"next":null})");
        call->fail(answer.error());
      }));
}

void list_groups(const CallPointer& call) {
  using Groups = std::vector<wire::GroupReport>;
  using Page = wire::Paged<wire::GroupReport>;
  ask_groups<Page>(call, wire::GetGroupPage{page_start(call->fields())}, [call](const Page& page) {
    wire::GetGroups named;
    for (const wire::GroupReport& each : page.first) named.names.push_back(each.name);
    ask_groups<Groups>(call, named, [call, next = page.second](const Groups& groups) {
      client::Session& session = call->delegate.session;
      const auto lags =
          std::make_shared<kafka::GroupLags>(session.cluster(), session.operations(), kSurveyTime);
      lags->measure([call, groups, next, lags] {
        const auto convert = [&](const wire::GroupReport& each) {
          return group_json(each, lags->lags());
        };
        call->reply(tools::text_of(
            {{"groups", tools::array_of(groups, convert)}, {"next", next_page(next)}}));
      });
    });
  });
}

}  // namespace

Routes activity_routes() {
  return {
      {"GET", "/v1/activity", "getActivity",
       "Count the messages of all streams, consumers and queues", "", "Activity", show_activity},
      {"GET", "/v1/kafka/groups", "listKafkaGroups",
       "List a page of Kafka's groups, with their members and lag", "from:page", "KafkaGroups",
       list_groups}};
}

}  // namespace weir::api
