#include "tests/kafka/rig.h"

namespace weir::test {
namespace {

TEST_F(Kafka, AClientLogsInWithAGeneratedPassword) {
  run([this](Client& client) {
    const std::vector<GeneratedPassword> passwords = client.generate_passwords(2).value();
    const NewUser root{User{"root", "default", {{Right::admin, "*"}}}, passwords.front()};
    ASSERT_TRUE(client.add_users({root}));
    EXPECT_EQ(produce(log_in("root", passwords.front().text()), pack({{"a"}})).status,
              Status::none);
    expect_closed(log_in("root", passwords.back().text(), Status::sasl_authentication_failed));
  });
}

}  // namespace
}  // namespace weir::test
