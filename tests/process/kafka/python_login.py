"""kafka-python logs in by SCRAM, as fixture.h describes. Usage: python_login.py BROKERS PASSWORD"""

import logging
import sys

from kafka import KafkaProducer

# Only its log says why a login has failed.
logging.basicConfig(level=logging.ERROR)
producer = KafkaProducer(bootstrap_servers=sys.argv[1].split(","), security_protocol="SASL_PLAINTEXT",
                         sasl_mechanism="SCRAM-SHA-256", sasl_plain_username="app",
                         sasl_plain_password=sys.argv[2])
producer.send("log", b"proved").get(60)
