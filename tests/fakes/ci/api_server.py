"""Serves fake GitHub and GitLab APIs on loopback while COMMAND runs.

    api_server.py STATE COMMAND...

STATE is a JSON file, which is written back afterwards. Its keys are all optional:

    comments          [{"id", "body", "author"}]; author 1 owns the token, 2 is another user
    token             the type of the valid token: "app" (the default), "user" or "read-only"
    pulls             pull requests, in the format of GitHub's API
    faults            [{"method", "status", "headers", "message", "times", "applied"}], consumed in
                      order. Status 0 drops the connection. With "applied", the request takes
                      effect before the fault is returned
    pem               a file with a private key and a certificate; enables HTTPS
    log               output: "METHOD PATH" for each request
    cross_origin_log  output: the same for a second server, which is {other} in a fault's headers
"""

import json
import os
import re
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

TOKEN = "secret-token-0123456789"
state = {"comments": [], "token": "app", "pulls": [], "faults": []}
state |= json.loads(Path(sys.argv[1]).read_text()) | {"log": [], "cross_origin_log": []}

REPOSITORY_ROUTE = r"/api/v3/(?:repos/team/app|repositories/9)"
COMMENT_LIST_ROUTE = (
    rf"{REPOSITORY_ROUTE}/issues/7/comments|/api/v4/projects/42/merge_requests/7/notes"
)
COMMENT_EDIT_ROUTE = (
    rf"(?:PATCH {REPOSITORY_ROUTE}/issues/comments"
    r"|PUT /api/v4/projects/42/merge_requests/7/notes)/(\d+)"
)


class ApiHandler(BaseHTTPRequestHandler):
    def serialize_comment(self, comment):
        if not self.is_github:
            return {
                "id": comment["id"],
                "body": comment["body"],
                "author": {"id": comment["author"]},
            }
        user_type = "Bot" if comment["author"] == 1 and state["token"] != "user" else "User"
        user = {"id": comment["author"], "type": user_type}
        return {"id": comment["id"], "body": comment["body"], "user": user}

    def get_page(self, entries, path, query):
        page_size = min(int(query.get("per_page", [30 if self.is_github else 20])[0]), 100)
        page = int(query.get("page", [1])[0])
        has_next_page = page * page_size < len(entries)
        # GitLab links to its public host name, which a runner may be unable to reach.
        base_url = primary_url if self.is_github else cross_origin_url
        link_prefix = f"{base_url}{path}?per_page={page_size}&page="
        links = [f'<{link_prefix}1>; rel="first"'] + [
            f'<{link_prefix}{page + 1}>; rel="next"'
        ] * has_next_page
        headers = {"Link": ", ".join(links)}
        if not self.is_github:
            headers["X-Next-Page"] = str(page + 1) if has_next_page else ""
        return 200, headers, entries[(page - 1) * page_size : page * page_size]

    def write_comment(self, comment, body):
        if state["token"] == "read-only" or comment["author"] != 1:
            return 403, {}, {"message": "Resource not accessible by integration"}
        text = json.loads(body)["body"]
        if len(text) > (65536 if self.is_github else 1_000_000):
            return 422, {}, {"message": "Validation Failed"}
        is_new = "body" not in comment
        comment["body"] = text
        state["comments"] += [comment] * is_new
        return 201 if is_new else 200, {}, self.serialize_comment(comment)

    def route_request(self, body):
        path, query = urlsplit(self.path).path, parse_qs(urlsplit(self.path).query)
        credentials = self.headers["Authorization" if self.is_github else "PRIVATE-TOKEN"]
        if credentials != ("Bearer " if self.is_github else "") + TOKEN:
            return 401, {}, {"message": f"Bad credentials: {credentials}"}
        if self.is_github and not self.headers["User-Agent"]:
            return 403, {}, {"message": "A User-Agent header is required"}
        if re.fullmatch(r"/api/v[34]/user", path):
            if self.is_github and state["token"] != "user":
                return 403, {}, {"message": "Resource not accessible by integration"}
            return 200, {}, {"id": 1}
        if re.fullmatch(rf"{REPOSITORY_ROUTE}/pulls", path):
            pulls = [pull for pull in state["pulls"] if [pull["head"]["label"]] == query["head"]]
            return self.get_page(pulls, path, query)
        if re.fullmatch(rf"{REPOSITORY_ROUTE}/pulls/7", path) and state["pulls"]:
            return 200, {}, state["pulls"][0]
        if re.fullmatch(COMMENT_LIST_ROUTE, path) and self.command == "GET":
            comments = [self.serialize_comment(comment) for comment in state["comments"]]
            return self.get_page(comments if self.is_github else comments[::-1], path, query)
        if re.fullmatch(COMMENT_LIST_ROUTE, path) and self.command == "POST":
            comment_id = 3_000_000_000 + len(state["comments"])
            return self.write_comment({"id": comment_id, "author": 1}, body)
        if match := re.fullmatch(COMMENT_EDIT_ROUTE, f"{self.command} {path}"):
            for comment in state["comments"]:
                if comment["id"] == int(match[1]):
                    return self.write_comment(comment, body)
        return 404, {}, {"message": "Not Found"}

    def serve_request(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.is_github = self.path.startswith("/api/v3/")
        state["log" if self.server is primary_server else "cross_origin_log"].append(
            f"{self.command} {self.path}"
        )
        faults = [f for f in state["faults"] if f["method"] == self.command and f.get("times", 1)]
        if faults and not self.path.endswith("/user"):
            fault = faults[0]
            fault["times"] = fault.get("times", 1) - 1
            if fault.get("applied"):
                self.route_request(body)
            status, headers = fault["status"], fault.get("headers", {})
            document = fault.get("document", {"message": fault.get("message", "")})
        else:
            status, headers, document = self.route_request(body)
        if status == 0:
            return
        payload = json.dumps(document).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(payload))}).items():
            self.send_header(name, value.replace("{other}", cross_origin_url))
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST = do_PATCH = do_PUT = serve_request

    def log_message(self, *_):
        pass


def start_server():
    server = ThreadingHTTPServer(("127.0.0.1", 0), ApiHandler)
    if "pem" in state:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(state["pem"])
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server, f"http{'s' * ('pem' in state)}://127.0.0.1:{server.server_port}"


(primary_server, primary_url), (_, cross_origin_url) = start_server(), start_server()
api_urls = {"GITHUB_API_URL": f"{primary_url}/api/v3", "CI_API_V4_URL": f"{primary_url}/api/v4"}
exit_code = subprocess.call(sys.argv[2:], env=os.environ | api_urls | {"no_proxy": "*"})
Path(sys.argv[1]).write_text(json.dumps(state))
sys.exit(exit_code)
