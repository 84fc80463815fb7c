#include "tests/http/rig.h"

namespace weir::test {
namespace {

TEST_F(Http, PipelinedAndChunkedRequestsAreAnsweredInOrder) {
  run([this](Client&) {
    HttpCaller& caller = dial();
    caller.send({"POST", "/v1/publish?topic=log", "first of two", "", /*chunked=*/true});
    caller.send_bytes("\r\n");
    caller.send({"POST", "/v1/publish?topic=log", "second"});
    caller.send({"GET", "/v1/streams/log/messages", "", "Connection: close\r\n"});
    EXPECT_EQ(reply_to(caller).status, 200);
    EXPECT_EQ(reply_to(caller).status, 200);
    EXPECT_THAT(reply_to(caller).payloads(), ElementsAre("first of two", "second"));
    EXPECT_TRUE(caller.await_close(1s));
  });
}

TEST_F(Http, AClientThatExpectsToContinueIsToldToUnlessItsBodyIsTooLarge) {
  run([this](Client&) {
    const std::string head =
        "POST /v1/publish?topic=log HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: ";
    HttpCaller& caller = dial();
    caller.send_bytes(head + "2\r\n\r\n");
    EXPECT_EQ(reply_to(caller).status, 100);
    caller.send_bytes("ab");
    EXPECT_EQ(reply_to(caller).status, 200);
    caller.send_bytes(head + "99999999999\r\n\r\n");
    const Reply refused = reply_to(caller);
    EXPECT_EQ(refused.status, 413);
    EXPECT_THAT(refused.why(), HasSubstr("16MiB"));
    EXPECT_TRUE(caller.await_close(2s));
  });
}

TEST_F(Http, MalformedRequestsAreRefusedAndTheirConnectionsClosed) {
  run([this](Client&) {
    const std::string post = "POST /v1/publish?topic=log HTTP/1.1\r\n";
    const std::string chunked = post + "Transfer-Encoding: chunked\r\n";
    for (const auto& [bytes, status] : std::vector<std::pair<std::string, int>>{
             {"\x16\x03\x01 no request\r\n\r\n", 400},
             {"GET /" + std::string(40'000, 'a'), 431},
             {post + "Host: a\r\nHost: b\r\n\r\n", 400},
             {post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", 400},
             {post + "Transfer-Encoding: gzip\r\n\r\n", 400},
             {post + "Content-Encoding: gzip\r\n\r\n", 415},
             {chunked + "Content-Length: 5\r\n\r\n0\r\n\r\n", 400},
             {chunked + "\r\nzz\r\n", 400},
             {chunked + "\r\n1;" + std::string(20'000, 'x'), 400}}) {
      HttpCaller& caller = dial();
      caller.send_bytes(bytes);
      EXPECT_EQ(reply_to(caller).status, status) << bytes.substr(0, 100);
      EXPECT_TRUE(caller.await_close(2s));
    }
    EXPECT_THAT(get("/v1/streams/log/messages").payloads(), IsEmpty());
  });
}

TEST_F(Http, SlowClientsAreSentAwayAndOneThatOnlyRestsIsNot) {
  run([this](Client&) {
    HttpCaller& resting = dial();
    resting.send({"GET", "/v1/session"});
    EXPECT_EQ(reply_to(resting).status, 200);
    HttpCaller& silent = dial();
    HttpCaller& head = dial();
    HttpCaller& body = dial();
    head.send_bytes("GET / HTTP/1.1\r\nA: ");
    body.send_bytes("POST /v1/publish?topic=log HTTP/1.1\r\nContent-Length: 1000\r\n\r\n");
    for (int second = 0; second < 12; ++second) {
      head.send_bytes("a");
      body.send_bytes("a");
      outside.sleep(1s);
    }
    EXPECT_EQ(head.receive(1ms).value().status, 408);
    EXPECT_EQ(body.receive(1ms).value().status, 408);
    EXPECT_TRUE(silent.closed());
    outside.sleep(5min);
    resting.send({"GET", "/v1/session"});
    EXPECT_EQ(reply_to(resting).status, 200);
  });
}

TEST_F(Http, AtTheLimitOfConnectionsANewOneIsToldSo) {
  config.limits.max_connections = 2;
  run([this](Client&) {
    HttpCaller& first = dial();
    first.send({"GET", "/v1/session"});
    EXPECT_EQ(reply_to(first).status, 200);
    dial();
    outside.sleep(100ms);
    EXPECT_THAT(get("/v1/session").why(), HasSubstr("limit of 2 connections"));
    first.send({"GET", "/v1/session"});
    EXPECT_EQ(reply_to(first).status, 200);
  });
}

TEST_F(Http, BadInputIsNamed) {
  run([this](Client&) {
    EXPECT_THAT(post("/v1/publish?topic=log&dealy=1s").why(),
                HasSubstr("'dealy' is not known here"));
    EXPECT_THAT(post("/v1/publish?topic=log&topic=b").why(), HasSubstr("'topic' is given twice"));
    EXPECT_THAT(post("/v1/publish?topic=%zz").why(), HasSubstr("two hexadecimal digits"));
    EXPECT_THAT(post("/v1/publish", "two lamps").why(), HasSubstr("give ?topic="));
    EXPECT_THAT(post("/v1/publish", R"({"messages":[{"topic":"log"},{}]})").why(),
                HasSubstr("message 2: 'topic'"));
    EXPECT_THAT(post("/v1/queues/jobs/take?wait=5").why(), HasSubstr("with a unit"));
    EXPECT_THAT(post("/v1/queues/jobs/take", "{'count':1}").why(), HasSubstr("not JSON"));
    EXPECT_THAT(post("/v1/queues/jobs/ack?lease=3.0.0").why(), HasSubstr("not the 'lease'"));
    EXPECT_THAT(get("/v1/subscribe?filter=log/").why(), HasSubstr("write # as %23"));
    EXPECT_THAT(post("/v1/streams", std::string(1000, '[')).why(), HasSubstr("nests deeper"));
    EXPECT_THAT(get("/v1/publish").head, HasSubstr("Allow: POST"));
    EXPECT_EQ(get("/v1/nothing").status, 404);
    EXPECT_EQ(get("/console/../schemas.json").status, 404);
    EXPECT_THAT(get("/v1/streams/log/messages").payloads(), IsEmpty());
  });
}

}  // namespace
}  // namespace weir::test
