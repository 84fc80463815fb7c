#include "tests/http/rig.h"

namespace weir::test {
namespace {

TEST_F(Http, AStatusTellsRefusedFromPartialFromUnknown) {
  run([this](Client& client) {
    ASSERT_TRUE(client.update_queue("jobs", {.bindings = {{"jobs", "log"}}, .max_messages = 1}));
    const HttpRequest first{"POST", "/v1/publish?topic=log", "one", "Idempotency-Key: a\r\n"};
    EXPECT_EQ(ask(first).body["destinations"][0]["replayed"], false);
    EXPECT_EQ(ask(first, 2).body["destinations"][0]["replayed"], true);
    EXPECT_EQ(ask({"POST", first.target, "other", "Idempotency-Key: \"a\"\r\n"}).status, 409);
    const Reply full = post("/v1/publish?topic=jobs");
    EXPECT_EQ(full.status, 429);
    EXPECT_EQ(full.outcome(), "refused");
    const Reply partial = post("/v1/publish?topic=log");
    EXPECT_EQ(partial.status, 502);
    EXPECT_THAT(partial.why(), HasSubstr("jobs/0 refused"));

    ASSERT_TRUE(client.update_queue("jobs", {.bindings = {{"jobs"}}}));
    ASSERT_TRUE(
        client.await_handoff(client.begin_handoff("log", 0, {NodeId(1), NodeId(2)}).value()).get());
    EXPECT_EQ(post("/v1/publish?topic=log").status, 200);
    crash(2);
    EXPECT_EQ(post("/v1/publish?topic=log").status, 504);
    EXPECT_EQ(get("/v1/streams/log/messages").status, 503);
  });
}

TEST_F(Http, ManyMessagesGetIdsByTheirPlacesAndKeepTheirNumbers) {
  run([this](Client&) {
    const HttpRequest batch{
        "POST", "/v1/publish?type=T",
        R"({"messages":[{"topic":"log","value":{"n": 12345678901234567890.10}},)"
        R"({"topic":"log","payload":"b","id":"own","headers":{"h":"v"}}]})",
        "Idempotency-Key: k\r\n"};
    EXPECT_EQ(ask(batch).status, 200);
    EXPECT_EQ(ask(batch, 3).body["results"][0]["destinations"][0]["replayed"], true);
    EXPECT_EQ(post("/v1/publish?topic=log&lines&id=l", "c\r\nd\n").body["results"].size(), 2);
    const Reply read = get("/v1/streams/log/messages");
    EXPECT_THAT(read.payloads(), ElementsAre(R"({"n":12345678901234567890.10})", "b", "c", "d"));
    std::vector<std::string> ids;
    for (const nlohmann::json& message : read.body["messages"]) ids.push_back(message["id"]);
    EXPECT_THAT(ids, ElementsAre("k:1", "own", "l:1", "l:2"));
  });
}

TEST_F(Http, ACursorFollowsAStreamThatGrowsAndNotOneThatIsMadeAgain) {
  run([this](Client& client) {
    post("/v1/publish?topic=log&lines", "a\nb\nc");
    EXPECT_THAT(get("/v1/streams/log/messages?from=-2&count=1").payloads(), ElementsAre("b"));
    EXPECT_THAT(get("/v1/streams/log/messages?contains=c").payloads(), ElementsAre("c"));
    const std::string target =
        "/v1/streams/log/messages?wait=1m&from=" +
        get("/v1/streams/log/messages?from=end").body["next"].get<std::string>();
    HttpCaller& waiting = dial(2);
    waiting.send({"GET", target});
    outside.sleep(1s);
    ASSERT_TRUE(client.update_stream("log", {.partitions = 3}));
    post("/v1/publish?topic=log&partition=2", "d");
    EXPECT_THAT(waiting.receive(10s).value().body, HasSubstr(R"("payload":"d")"));
    ASSERT_TRUE(client.delete_stream("log"));
    ASSERT_TRUE(client.create_stream({"log", {"log"}}));
    EXPECT_THAT(get(target, 2).why(), HasSubstr("deleted and made again"));
  });
}

TEST_F(Http, AConsumerMovesOnlyPastResponsesThatHaveBeenRead) {
  run([this](Client&) {
    const std::string target = "/v1/streams/log/messages?consumer=c&count=2";
    post("/v1/publish?topic=log&lines", "a\nb\nc\nd\ne");
    EXPECT_THAT(get(target).payloads(), ElementsAre("a", "b"));
    abandon({"GET", target}, 2);
    EXPECT_THAT(get(target, 3).payloads(), ElementsAre("c", "d"));
    outside.sleep(1s);
    const Reply uncommitted = get(target + "&commit=false");
    EXPECT_THAT(get(target + "&commit=false").payloads(), ElementsAre("e"));
    EXPECT_EQ(post("/v1/streams/log/consumers/c/commit?next=" +
                   uncommitted.body["next"].get<std::string>())
                  .body["lag"],
              0);
    EXPECT_THAT(get(target + "&wait=1s", 2).payloads(), IsEmpty());
  });
}

TEST_F(Http, AListWithABadMessageStoresNoneAndLinesAreAsEditorsSaveThem) {
  run([this](Client&) {
    EXPECT_EQ(post("/v1/publish", R"({"messages":[{"topic":"log"},{"topic":"log/#"}]})").status,
              400);
    EXPECT_EQ(post("/v1/publish?topic=log&lines", std::string("\xff\xfex\0", 4)).status, 400);
    post("/v1/publish?topic=log&lines", "\xef\xbb\xbfx\r\ny\r\n");
    EXPECT_THAT(get("/v1/streams/log/messages").payloads(), ElementsAre("x", "y"));
  });
}

TEST_F(Http, CommitsOfOneConsumerTakeTurns) {
  run([this](Client&) {
    post("/v1/publish?topic=log&lines", "a\nb");
    const std::string next = get("/v1/streams/log/messages?consumer=c&commit=false").body["next"];
    std::vector<HttpCaller*> callers;
    for (int node = 1; node <= 3; ++node)
      callers.emplace_back(&dial(node))
          ->send({"POST", "/v1/streams/log/consumers/c/commit?next=" + next});
    for (HttpCaller* caller : callers) EXPECT_EQ(reply_to(*caller).status, 200);
  });
}

TEST_F(Http, BatchesThatWaitCountWithAllThatTheyStandFor) {
  config.limits.max_total_buffered_bytes = std::size_t{16} << 20U;
  run([this](Client&) {
    const HttpRequest batch{"POST", "/v1/publish?topic=log&lines&key=" + std::string(200, 'k'),
                            std::string(10'000, '\n')};
    EXPECT_EQ(post("/v1/publish?topic=log", "first").status, 200);
    crash(2);
    crash(3);
    dial().send(batch);
    outside.sleep(1s);
    EXPECT_EQ(ask(batch).status, 429);
  });
}

TEST_F(Http, EventsComeAsTheyArePublishedAndALineBreakStaysInItsEvent) {
  run([this](Client&) {
    HttpCaller& events = dial(2);
    events.send({"GET", "/v1/subscribe?filter=+/b&filter=c/%23"});
    EXPECT_THAT(reply_to(events).head, HasSubstr("text/event-stream"));
    EXPECT_THAT(events.receive_event(1s).value(), HasSubstr("subscribed"));
    post("/v1/publish?topic=a/c", "not this");
    post("/v1/publish?topic=a/b", "one\n\nevent: two");
    EXPECT_THAT(events.receive_event(1s).value(), HasSubstr(R"("payload":"one\n\nevent: two")"));
    EXPECT_EQ(events.receive_event(20s), ":");
  });
}

}  // namespace
}  // namespace weir::test
