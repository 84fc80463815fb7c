#include "tests/http/rig.h"
#include "weir/application.h"

namespace weir::test {
namespace {

std::string lease_in(const Reply& taken) {
  return "?lease=" + taken.body.at("messages").at(0).at("lease").get<std::string>();
}

TEST_F(Http, ALeaseOutlastsItsNodeAndAnyOtherSettlesIt) {
  run([this](Client&) {
    post("/v1/publish?topic=jobs", "a");
    const std::string lease = lease_in(post("/v1/queues/jobs/take"));
    crash(1);
    EXPECT_THAT(post("/v1/queues/jobs/take?wait=20s", "", 2).payloads(), IsEmpty());
    EXPECT_EQ(post("/v1/queues/jobs/extend" + lease, "", 3).status, 200);
    EXPECT_THAT(post("/v1/queues/jobs/take?wait=20s", "", 2).payloads(), IsEmpty());
    const Reply again = post("/v1/queues/jobs/take?wait=20s", "", 2);
    EXPECT_EQ(again.body["messages"][0]["deliveries"], 2);
    EXPECT_EQ(post("/v1/queues/jobs/ack" + lease, "", 3).status, 409);
    EXPECT_EQ(post("/v1/queues/jobs/ack" + lease_in(again), "", 3).status, 200);
    EXPECT_EQ(get("/v1/queues/jobs", 2).body["counts"]["acknowledged"], 1);
  });
}

TEST_F(Http, ATakerThatHasHungUpCostsAMessageNeitherTimeNorATry) {
  run([this](Client&) {
    abandon({"POST", "/v1/queues/jobs/take?wait=1m", "", "Connection: close\r\n"});
    outside.sleep(100ms);
    post("/v1/publish?topic=jobs", "a");
    outside.sleep(1s);
    EXPECT_EQ(post("/v1/queues/jobs/take", "", 2).body["messages"][0]["deliveries"], 1);
  });
}

TEST_F(Http, MoreThanAPrefetchMayBeInHandAndAQueueThatIsMadeAgainIsFound) {
  run([this](Client& client) {
    for (int round = 0; round < 2; ++round) {
      ASSERT_EQ(post("/v1/publish?topic=jobs&lines", std::string(6000, '\n')).status, 200);
      EXPECT_EQ(post("/v1/queues/jobs/take?count=10000").body["messages"].size(), 6000);
    }
    ASSERT_TRUE(client.delete_queue("jobs"));
    ASSERT_TRUE(client.create_queue({"jobs", {"jobs"}}));
    post("/v1/publish?topic=jobs", "new", 2);
    EXPECT_THAT(post("/v1/queues/jobs/take").payloads(), ElementsAre("new"));
  });
}

struct Halve {
  static constexpr Command<int> type{"Halve"};
  int number = 0;
  WEIR_FIELDS(number)
};

TEST_F(Http, ARequestIsHandledOnceAndItsStatusTellsWhatTheHandlerDid) {
  run([this](Client& client) {
    EXPECT_THAT(post("/v1/requests/Halve").why(), HasSubstr("no application has started"));
    int calls = 0;
    ApplicationBuilder builder;
    builder.options.name = "maths";
    builder.add([&calls](const Halve& asked) -> Result<int> {
      ++calls;
      if (asked.number < 0) throw std::runtime_error("it is negative");
      if (asked.number % 2 != 0) return fail(ErrorCode::unavailable, "it is odd");
      return asked.number / 2;
    });
    const Application application = Application::start(std::move(client), builder).value();
    for (int node = 1; node <= 3; ++node)
      EXPECT_EQ(
          ask({"POST", "/v1/requests/Halve", R"({ "number": 8 })", "Idempotency-Key: a\r\n"}, node)
              .body["result"],
          4);
    EXPECT_EQ(calls, 1);
    EXPECT_EQ(post("/v1/requests/Halve?id=a", R"({"number":6})").status, 409);
    const Reply odd = post("/v1/requests/Halve", R"({"number":3})");
    EXPECT_EQ(odd.status, 422);
    EXPECT_EQ(odd.why(), "it is odd");
    EXPECT_EQ(post("/v1/requests/Halve", R"({"number":-2})").status, 500);
    const Reply unheard = post("/v1/requests/Other?timeout=1s");
    EXPECT_EQ(unheard.status, 504);
    EXPECT_THAT(unheard.why(), HasSubstr("Is a handler of the command Other running?"));
  });
}

}  // namespace
}  // namespace weir::test
