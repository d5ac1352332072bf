"""A name server on loopback that answers for TXT records."""

import socketserver
import threading

import dns.message
import dns.rcode
import dns.rrset


class NameServer(socketserver.UDPServer):
    """`records` has each name's TXT records, spelled as in a zone file."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.records, self.failing = {}, False
        threading.Thread(target=self.serve_forever, args=[None], daemon=True).start()

    def publish(self, host):
        self.records[host.record_name] = [f'"{host.record_text}"']


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        data, connection = self.request
        reply = dns.message.make_response(dns.message.from_wire(data))
        name = reply.question[0].name
        texts = self.server.records.get(name.to_text(omit_final_dot=True))
        if self.server.failing:
            reply.set_rcode(dns.rcode.SERVFAIL)
        elif texts is None:
            reply.set_rcode(dns.rcode.NXDOMAIN)
        elif texts:
            reply.answer.append(dns.rrset.from_text(name, 60, "IN", "TXT", *texts))
        connection.sendto(reply.to_wire(), self.client_address)
