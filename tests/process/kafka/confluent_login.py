"""confluent-kafka logs in by SCRAM, as fixture.h describes. Usage: confluent_login.py BROKERS PASSWORD"""

import sys

from confluent_kafka import Producer

producer = Producer({"bootstrap.servers": sys.argv[1], "security.protocol": "sasl_plaintext",
                     "sasl.mechanism": "SCRAM-SHA-256", "sasl.username": "app", "sasl.password": sys.argv[2]})
producer.produce("log", "proved")
assert producer.flush(60) == 0
