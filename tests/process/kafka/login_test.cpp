// Other people's Kafka clients log in.

#include "tests/process/kafka/fixture.h"

namespace weir::test {
namespace {

using ::testing::ElementsAre;

TEST_F(KafkaClients, OverTlsAUserIsKnownByPasswordOrCertificate) {
  const Authority authority;
  start(2, {}, &authority);
  cluster->ok({"user", "add", "root", "--admin", "--no-password"});
  cluster->ok({"user", "add", "app", "--allow", "publish:default:log/#"}, "secret\n");
  // A node's certificate names no host.
  const Words produce =
      kcat({"-P", "-t", "log", "-X", "ssl.ca.location=" + authority.path("ca.pem"), "-X",
            "ssl.endpoint.identification.algorithm=none", "-X", "message.timeout.ms=20000"});
  const Words sasl{"-X", "security.protocol=sasl_ssl", "-X", "sasl.mechanism=PLAIN",
                   "-X", "sasl.username=app",          "-X"};
  const TlsOptions app = authority.files("app");
  printed(produce + sasl + Words{"sasl.password=secret"}, "password\n");
  printed(produce + Words{"-X", "security.protocol=ssl", "-X",
                          "ssl.certificate.location=" + app.certificate, "-X",
                          "ssl.key.location=" + app.key},
          "certified\n");
  Child wrong(produce + sasl + Words{"sasl.password=wrong"});
  wrong.await("the user or the password is wrong");
  EXPECT_THAT(logged(), ElementsAre("password", "certified"));
}

TEST_F(KafkaClients, DebiansLibrdkafkaLogsInByScram) {
  start(1);
  expect_scram(script("confluent_login.py"));
}

TEST_F(KafkaClients, KafkaJsLogsInByScram) {
  start(1);
  expect_scram(script("kafkajs_login.js"));
}

}  // namespace
}  // namespace weir::test
