#include "core/base/base64.h"
#include "tests/http/rig.h"

namespace weir::test {
namespace {

std::string login(const std::string& user, const std::string& password) {
  return "Authorization: Basic " + to_base64(user + ":" + password) + "\r\n";
}

const User kRoot{"root", "default", {{Right::admin, "*"}}};

TEST_F(Http, AnotherSitesPageIsRefusedWhicheverWayItComes) {
  config.sites.origins = {"https://app.example"};
  run([this](Client&) {
    const auto status = [this](const std::string& target, const std::string& fields) {
      HttpCaller& caller = dial();
      caller.send_bytes("GET " + target + " HTTP/1.1\r\n" + fields + "\r\n\r\n");
      return reply_to(caller).status;
    };
    for (const char* foreign :
         {"Host: 127.0.0.1:8420\r\nOrigin: https://other.example",
          "Host: 127.0.0.1:8420\r\nOrigin: null",
          "Host: 127.0.0.1:8420\r\nOrigin: http://127.0.0.1:3000", "Host: other.example:8420",
          "Host: 127.0.0.1.other.example", "Host: other.example\r\nOrigin: http://other.example",
          "Host: localhost\r\nSec-Fetch-Site: cross-site",
          "Host: localhost\r\nSec-Fetch-Site: same-site\r\nSec-Fetch-Dest: document"}) {
      EXPECT_EQ(status("/v1/status", foreign), 403) << foreign;
    }
    for (const char* own : {"Host: localhost:1\r\nOrigin: http://localhost:1", "Host: [::1]:8420",
                            "Host: app.example", "Host: weir.default.svc.cluster.local",
                            "Host: n1\r\nOrigin: https://app.example"}) {
      EXPECT_EQ(status("/v1/status", own), 200) << own;
    }
    EXPECT_EQ(
        status("/", "Host: localhost\r\nSec-Fetch-Site: cross-site\r\nSec-Fetch-Dest: document"),
        200);
    const std::string picture = "Host: 10.0.0.5\r\nUser-Agent: Mozilla/5.0\r\nAccept-Language: en";
    EXPECT_EQ(status("/v1/streams/log/messages?consumer=c", picture), 403);
    EXPECT_EQ(status("/v1/streams/log/messages?consumer=c", picture + "\r\nX-Requested-With: a"),
              200);
    EXPECT_EQ(status("/v1/streams/log/messages", picture), 200);
    EXPECT_EQ(ask({"DELETE", "/v1/streams/log/"}).status, 404);
    EXPECT_THAT(ask({"OPTIONS", "/v1/publish", "", "Origin: https://app.example\r\n"}).head,
                HasSubstr("Access-Control-Allow-Origin"));
    EXPECT_THAT(get("/v1/status").head, testing::Not(HasSubstr("Access-Control")));
  });
}

TEST_F(Http, AUserHasJustTheirOwnRightsThroughEveryNode) {
  run([this](Client& client) {
    EXPECT_EQ(post("/v1/publish?topic=log", "as a guest").status, 200);
    EXPECT_EQ(post("/v1/publish?topic=log&delay=1h", "later").status, 200);
    ASSERT_TRUE(client.add_users(
        {NewUser{kRoot, "r"},
         NewUser{User{"ana", "default", {{Right::publish, "default", "jobs"}}}, "a"}}));
    for (int node = 1; node <= 3; ++node) {
      EXPECT_EQ(ask({"POST", "/v1/publish", R"({"messages":[{"topic":"jobs"},{"topic":"log"}]})",
                     login("ana", "a")},
                    node)
                    .status,
                403);
      const auto as_ana = [&](const char* method, const char* target) {
        return ask({method, target, "", login("ana", "a")}, node).status;
      };
      EXPECT_EQ(as_ana("POST", "/v1/publish?topic=jobs"), 200);
      EXPECT_EQ(as_ana("GET", "/v1/streams"), 200);
      for (const char* target :
           {"/v1/publish?topic=log", "/v1/publish?topic=log&delay=1s", "/v1/queues/jobs/take",
            "/v1/queues/jobs/purge", "/v1/publish?topic=jobs&namespace=other",
            "/v1/streams?name=s&bindings=s", "/v1/users?name=eve&no_password"}) {
        EXPECT_EQ(as_ana("POST", target), 403) << target;
      }
      for (const char* target :
           {"/v1/streams/log/messages", "/v1/subscribe?filter=jobs", "/v1/users", "/v1/timers"})
        EXPECT_EQ(as_ana("GET", target), 403) << target;
      EXPECT_EQ(post("/v1/publish?topic=log", "", node).status, 401);
      EXPECT_EQ(ask({"GET", "/v1/streams", "", login("ana", "r")}, node).status, 401);
      EXPECT_EQ(ask({"GET", "/v1/streams", "", login("root", "")}, node).status, 401);
    }
    EXPECT_THAT(ask({"GET", "/v1/streams/log/messages", "", login("root", "r")}).payloads(),
                ElementsAre("as a guest"));
    const nlohmann::json stranger = get("/v1/session").body;
    EXPECT_EQ(stranger["admitted"], false);
    EXPECT_TRUE(stranger["namespaces"].empty());
  });
}

TEST_F(Http, WhatIsOpenGetsNothingMoreOnceItsPasswordHasChanged) {
  run([this](Client& client) {
    ASSERT_TRUE(client.add_user(kRoot, "old"));
    HttpCaller& events = dial();
    events.send({"GET", "/v1/subscribe?filter=log", "", login("root", "old")});
    ASSERT_EQ(reply_to(events).status, 200);
    ASSERT_TRUE(events.receive_event(1s));
    HttpCaller& reader = dial();
    reader.send({"GET", "/v1/streams/log/messages?wait=1m", "", login("root", "old")});
    HttpCaller& worker = dial();
    worker.send({"POST", "/v1/queues/jobs/take?wait=1m", "", login("root", "old")});
    EXPECT_EQ(
        ask({"POST", "/v1/users",
             R"({"name":"root","password":"new","grants":[{"right":"admin","namespace":"*"}]})",
             login("root", "old")})
            .status,
        200);
    EXPECT_EQ(ask({"POST", "/v1/publish", R"({"messages":[{"topic":"log"},{"topic":"jobs"}]})",
                   login("root", "new")})
                  .status,
              200);
    EXPECT_THAT(events.receive_event(1s).value(), testing::StartsWith("event: end"));
    EXPECT_EQ(reply_to(reader).status, 403);
    EXPECT_EQ(reply_to(worker).status, 403);
  });
}

}  // namespace
}  // namespace weir::test
