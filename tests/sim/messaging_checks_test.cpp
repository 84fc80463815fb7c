#include "core/base/archive.h"
#include "core/base/frame.h"
#include "core/wire/protocol.h"
#include "tests/sim/history.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

/// One stream, and messages that are told apart by their numbers.
class MessagingChecks : public HistoryTest {
 protected:
  MessagingChecks() { configure(stream); }

  static Message numbered(int number, std::string topic = "a/b") {
    return {.topic = std::move(topic), .payload = fmt::format("m{}:{:100}", number, "")};
  }
  Acknowledgement& store(int number, std::uint64_t offset) {
    const Copy copy{"s", 0, Stored{Offset(offset), Epoch(1)}};
    return std::get<call::Publish>(
               record(call::Publish{"default", numbered(number), {{copy}}}).call)
        .answer;
  }
  void keep(int number, std::uint64_t offset) {
    Remains& remains = evidence.logs.try_emplace(partition, Remains{Offset(offset)}).first->second;
    remains.messages.push_back({numbered(number), Offset(offset), WallTime(now += 1ms)});
    remains.messages.back().message.partition = 0;
  }
  Operation& offsets(std::uint64_t earliest, std::uint64_t next) {
    return record(call::Offsets{partition, {Offset(earliest), Offset(next)}});
  }

  Handle subscribe(const std::string& share = {}, const std::string& space = "default") {
    return Handle(record(call::Subscribe{space, {{"live/#"}, share}}).number);
  }
  void announce(int number) { record(call::Publish{"default", numbered(number, "live")}); }
  /// It gets these, and then nothing for long.
  void receive(Handle subscription, std::initializer_list<int> numbers) {
    for (const int number : numbers) {
      record(call::Receive{subscription, {}, {numbered(number, "live")}});
    }
    record(call::Receive{subscription, kLiveDelay});
  }

  DestinationPlan stream{.options = {.name = "s", .bindings = {"a/#", "+/b"}}};
  const PartitionName partition{{"default", "s"}, 0};
};

TEST_F(MessagingChecks, RoutingWantsOneCopyHoweverManyFiltersMatch) {
  std::vector<Copy>& copies = store(1, 0).copies;
  EXPECT_EQ(verdict(), "");
  copies.push_back({"s", 0, Stored{Offset(1), Epoch(1)}});
  EXPECT_THAT(verdict(check_routing), HasSubstr("twice"));
}

TEST_F(MessagingChecks, UnbindIsInForceOnceNoNodeIsBehind) {
  stream.options.bindings = {"c"};
  Era& era = configure(stream);
  store(1, 0);
  EXPECT_THAT(verdict(), HasSubstr("no longer bound"));
  era.confirmed = kNever;
  EXPECT_EQ(verdict(), "");
}

TEST_F(MessagingChecks, RoutingCatchesACopyThatOnlyAReaderSaw) {
  stream.options.bindings = {"c"};
  configure(stream);
  store(1, 0).copies[0].outcome = Unknown{};
  keep(1, 0);
  EXPECT_THAT(verdict(), HasSubstr("was not bound to a/b"));
}

TEST_F(MessagingChecks, TopicThatMatchesBeforeAndAfterAChangeIsNeverMissed) {
  stream.options.bindings = {"a/b"};
  configure(stream).confirmed = kNever;
  record(call::Publish{"default", numbered(1, "a/c")});
  EXPECT_EQ(verdict(), "");
  record(call::Publish{"default", numbered(2)});
  EXPECT_THAT(verdict(), HasSubstr("without a copy"));
}

TEST_F(MessagingChecks, NameThatIsMadeAgainStartsEmpty) {
  store(1, 0);
  evidence.destinations.at(partition.stream).eras.push_back({std::nullopt, Life(1), {now, 3}});
  configure(stream, Life(2));
  store(2, 0);
  keep(2, 0);
  EXPECT_EQ(verdict(), "");
  keep(1, 1);
  EXPECT_THAT(verdict(), HasSubstr("not sent there"));
}

TEST_F(MessagingChecks, RetentionSparesAStreamWithoutLimits) {
  store(1, 0);
  store(2, 1);
  keep(2, 1);
  EXPECT_THAT(verdict(), HasSubstr("removed offset 0"));
}

TEST_F(MessagingChecks, RetentionWaitsForTheAgeOnTheFastestClock) {
  stream.options.retention = 1s;
  configure(stream);
  store(1, 0);
  now += 900ms;
  offsets(1, 1);
  EXPECT_THAT(verdict(), HasSubstr("neither its age nor the size"));
  evidence.fastest_drift_ppm = 300'000;
  EXPECT_EQ(verdict(), "");
  offsets(0, 1);
  EXPECT_THAT(verdict(), HasSubstr("came back"));
}

TEST_F(MessagingChecks, RetentionKeepsTheNewestBytes) {
  stream.options.max_bytes = 300;
  configure(stream);
  for (int number = 0; number < 4; ++number) store(number, number);
  offsets(2, 4);
  EXPECT_EQ(verdict(), "");
  offsets(3, 4);
  EXPECT_THAT(verdict(), HasSubstr("removed offset 2"));
}

TEST_F(MessagingChecks, RetentionMustRemoveInTheEnd) {
  for (int number = 0; number < 5; ++number) {
    store(number, number);
    keep(number, number);
  }
  evidence.logs.at(partition).at_rest = &offsets(0, 5);
  StreamOptions& options = evidence.destinations.at(partition.stream).eras.back().settings->options;
  options.max_bytes = 300;
  EXPECT_THAT(verdict(), HasSubstr("beyond its oldest segment"));
  options.retention = 1s;
  EXPECT_THAT(verdict(), HasSubstr("past their age"));
}

TEST_F(MessagingChecks, RemovedMessagesStillCountForDurability) {
  stream.options.retention = 1ms;
  configure(stream);
  store(1, 0);
  store(2, 0);
  evidence.logs[partition] = {Offset(1)};
  EXPECT_THAT(verdict(), HasSubstr("holds other data"));
}

TEST_F(MessagingChecks, FetchIsRefusedOnlyBelowTheEarliestOffset) {
  store(1, 0);
  record(call::Fetch{partition, Offset(0)}).error =
      Error{ErrorCode::out_of_range, "removed by retention; the earliest is 1"};
  EXPECT_THAT(verdict(), HasSubstr("never had"));
}

TEST_F(MessagingChecks, IsolationCatchesAMessageInAnotherNamespacesStream) {
  record(call::Publish{"other", numbered(1)});
  keep(1, 0);
  EXPECT_THAT(verdict(), HasSubstr("published in namespace other"));
}

TEST_F(MessagingChecks, IsolationCatchesACopyForAnotherNamespacesStream) {
  record(call::Publish{"other", numbered(1), {{{"s", 0, Unknown{}}}}});
  EXPECT_THAT(verdict(), HasSubstr("namespace other does not have"));
}

TEST_F(MessagingChecks, IsolationCatchesASubscriberInAnotherNamespace) {
  const Handle stranger = subscribe({}, "other");
  announce(1);
  receive(stranger, {1});
  EXPECT_THAT(verdict(), HasSubstr("seen in namespace other"));
}

TEST_F(MessagingChecks, SubscriberMissesAMessageOnlyInTrouble) {
  const Handle subscriber = subscribe();
  announce(1);
  announce(2);
  receive(subscriber, {1});
  EXPECT_THAT(verdict(), HasSubstr("m2 did not reach"));
  evidence.fault_windows = {{now, now, "other"}};
  EXPECT_THAT(verdict(), HasSubstr("m2 did not reach"));
  evidence.fault_windows = {{now, now, "c"}};
  EXPECT_EQ(verdict(), "");
  evidence.fault_windows = {{now, now}};
  EXPECT_EQ(verdict(), "");
}

TEST_F(MessagingChecks, GapShowsWithoutWaitingForTheEnd) {
  const Handle subscriber = subscribe();
  announce(1);
  announce(2);
  record(call::Receive{subscriber, {}, {numbered(2, "live")}});
  EXPECT_THAT(verdict(), HasSubstr("m1 did not reach"));
}

TEST_F(MessagingChecks, AFaultExcusesALossOnlyIfItTouchesTheMessagesLinks) {
  const auto greeting = [](bool of_peer) {
    wire::Hello hello = wire::hello();
    if (of_peer) hello.peer.emplace();
    std::string opening;
    const std::size_t start = begin_frame(opening);
    opening += encode_string(wire::Frame(hello));
    end_frame(opening, start);
    return opening;
  };
  const auto connect = [&](const std::string& from, std::string to) {
    const EndpointId reader(evidence.passages.size());
    evidence.passages.push_back({reader, from, std::move(to), 0s, 9s, 9s, greeting(from != "c")});
  };
  connect("c", "n1");
  connect("c", "n2");
  connect("n1", "n2");
  connect("n2", "n1");
  connect("n3", "n1");
  evidence.nodes = {"n1", "n2", "n3"};
  evidence.link_timeout = 2s;
  evidence.fault_windows = {{0s, 1h}};
  now = 5s;
  const Handle subscriber = subscribe();
  std::get<call::Subscribe>(evidence.history.back().call).answered_by = {EndpointId(0)};
  announce(1);
  announce(2);
  record(call::Receive{subscriber, {}, {numbered(2, "live")}});
  const auto verdict_with = [this](std::size_t link, auto change) {
    const Passage before = evidence.passages[link];
    change(evidence.passages[link]);
    std::string said = verdict();
    evidence.passages[link] = before;
    return said;
  };
  const auto breaks = [](Passage& link) { link.last_written = 4s; };
  EXPECT_THAT(verdict_with(4, breaks), HasSubstr("m1 did not reach"));
  EXPECT_EQ(verdict_with(2, breaks), "");
  EXPECT_EQ(verdict_with(3, breaks), "");
  EXPECT_EQ(verdict_with(3, [&](Passage& link) { link.opening = greeting(false); }), "");
  EXPECT_EQ(verdict_with(3, [](Passage& link) { link.first_read = 4900ms; }), "");
  EXPECT_EQ(verdict_with(3, [](Passage& link) { link.lags = {{4900ms, 5100ms}}; }), "");
  EXPECT_THAT(verdict_with(3, [](Passage& link) { link.lags = {{3s, 3500ms}}; }),
              HasSubstr("m1 did not reach"));
  EXPECT_EQ(verdict_with(2, [](Passage& link) { link.silences = {{3s, 4900ms}}; }), "");
}

TEST_F(MessagingChecks, ALossIsExcusedIfThePublisherWasToldForAGoodReason) {
  const Handle subscriber = subscribe();
  announce(1);
  const std::size_t lost = evidence.history.size() - 1;
  announce(2);
  receive(subscriber, {2});
  EXPECT_THAT(verdict(), HasSubstr("m1 did not reach"));
  std::optional<Error>& told =
      std::get<call::Publish>(evidence.history[lost].call).answer.live_failure;
  told = {ErrorCode::unavailable, "timed out"};
  EXPECT_EQ(verdict(), "");
  told = {ErrorCode::protocol, "nonsense"};
  EXPECT_THAT(verdict(), HasSubstr("which no fault explains"));
}

TEST_F(MessagingChecks, TroubleExcusesNeitherDisorderNorRepeats) {
  evidence.fault_windows.push_back({0s, 1h});
  const Handle first = subscribe();
  announce(1);
  announce(2);
  receive(first, {2, 1});
  EXPECT_THAT(verdict(), HasSubstr("against the order"));
  std::get<call::Receive>(evidence.history[evidence.history.size() - 2].call).answer = {
      numbered(2, "live")};
  EXPECT_THAT(verdict(), HasSubstr("more often"));
}

TEST_F(MessagingChecks, SubscriberGetsOnlyWhatMatches) {
  const Handle subscriber = subscribe();
  store(1, 0);
  record(call::Receive{subscriber, {}, {numbered(1)}});
  EXPECT_THAT(verdict(), HasSubstr("does not match"));
}

TEST_F(MessagingChecks, GroupGetsEachMessageExactlyOnce) {
  const Handle first = subscribe("pool");
  const Handle second = subscribe("pool");
  announce(1);
  announce(2);
  receive(first, {1});
  EXPECT_EQ(verdict(), "");
  receive(second, {});
  EXPECT_THAT(verdict(), HasSubstr("m2 did not reach"));
  receive(second, {2});
  EXPECT_EQ(verdict(), "");
  receive(first, {2});
  EXPECT_THAT(verdict(), HasSubstr("reached a group 2 times"));
}

TEST_F(MessagingChecks, SubscriptionEndsOnlyForAReason) {
  evidence.max_subscription_bytes = 1024;
  const Handle subscriber = subscribe();
  announce(1);
  std::optional<Error>& error = record(call::Receive{subscriber}).error;
  error = Error{ErrorCode::unavailable, ""};
  EXPECT_THAT(verdict(), HasSubstr("no fault explains"));
  error = Error{ErrorCode::overloaded, ""};
  EXPECT_THAT(verdict(), HasSubstr("too slow"));
  error->message = "the link to the subscriber's node is too slow";
  EXPECT_THAT(verdict(), HasSubstr("too slow")) << "no link has lagged";
}

}  // namespace
}  // namespace weir::sim
