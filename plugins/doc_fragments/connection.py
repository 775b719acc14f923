# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The options with which every module reaches a cluster."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
requirements:
  - python >= 3.11
  - kubernetes >= 33
notes:
  - The connection options have the names that C(kubernetes.core) uses. Set them once with C(module_defaults) for
    C(group/muster.agones.all).
  - Files and environment variables are read on the host that runs the task. O(kubeconfig) is also looked for on the
    controller.
options:
  kubeconfig:
    description:
      - A kubeconfig's path, several paths (a list, or joined by colons), or a kubeconfig as a dictionary.
      - Defaults to E(K8S_AUTH_KUBECONFIG), then E(KUBECONFIG), then C(~/.kube/config), then the service account of
        the Pod that runs the task.
      - If the task's host has none of the files, they are taken from the role's C(files) folder or from beside the
        playbook. They may be vaulted.
    type: raw
  context:
    description: The kubeconfig's context. Defaults to E(K8S_AUTH_CONTEXT), then to the current context.
    type: str
  host:
    description:
      - The API server's URL. Defaults to E(K8S_AUTH_HOST).
      - If you also set O(api_key), O(username) or O(client_cert), the module reads no kubeconfig, unless you set
        O(kubeconfig) or O(context) too.
    type: str
  api_key:
    description: A bearer token. Defaults to E(K8S_AUTH_API_KEY).
    type: str
  username:
    description: A user for HTTP basic authentication. Defaults to E(K8S_AUTH_USERNAME).
    type: str
  password:
    description: The password of O(username). Defaults to E(K8S_AUTH_PASSWORD).
    type: str
  validate_certs:
    description:
      - Whether to verify the API server's certificate.
      - Defaults to E(K8S_AUTH_VERIFY_SSL), then to the kubeconfig's setting, then to V(true).
    type: bool
    aliases: [verify_ssl]
  ca_cert:
    description: A PEM file of the authorities to trust. Defaults to E(K8S_AUTH_SSL_CA_CERT).
    type: path
    aliases: [ssl_ca_cert]
  client_cert:
    description: A PEM file with the client's certificate. Defaults to E(K8S_AUTH_CERT_FILE).
    type: path
    aliases: [cert_file]
  client_key:
    description: A PEM file with the key of O(client_cert). Defaults to E(K8S_AUTH_KEY_FILE).
    type: path
    aliases: [key_file]
  proxy:
    description:
      - A proxy's URL. A SOCKS proxy needs the Python package C(PySocks).
      - Defaults to E(K8S_AUTH_PROXY), then the kubeconfig's C(proxy-url), then E(HTTPS_PROXY) or E(HTTP_PROXY).
    type: str
  no_proxy:
    description:
      - Hosts, domains and networks to reach without the proxy, separated by commas.
      - Defaults to E(K8S_AUTH_NO_PROXY). E(NO_PROXY) applies only to a proxy that comes from E(HTTPS_PROXY) or
        E(HTTP_PROXY).
    type: str
  proxy_headers:
    description: Headers for the proxy.
    type: dict
    suboptions:
      proxy_basic_auth:
        description:
          - C(user:password) for C(Proxy-Authorization).
          - Defaults to E(K8S_AUTH_PROXY_HEADERS_PROXY_BASIC_AUTH).
        type: str
      basic_auth:
        description: C(user:password) for C(Authorization). Defaults to E(K8S_AUTH_PROXY_HEADERS_BASIC_AUTH).
        type: str
      user_agent:
        description: The C(User-Agent). Defaults to E(K8S_AUTH_PROXY_HEADERS_USER_AGENT).
        type: str
  persist_config:
    description:
      - Whether to save refreshed C(auth-provider) tokens in the kubeconfig.
      - Defaults to E(K8S_AUTH_PERSIST_CONFIG), then to V(false).
    type: bool
  impersonate_user:
    description: The user to act as. Defaults to E(K8S_AUTH_IMPERSONATE_USER).
    type: str
  impersonate_groups:
    description: The groups of O(impersonate_user). Defaults to E(K8S_AUTH_IMPERSONATE_GROUPS), separated by commas.
    type: list
    elements: str
  request_timeout:
    description: Seconds to wait for the answer to one request, from 1 to 3600.
    type: int
    default: 30
  request_retries:
    description:
      - How many times to repeat a request after status 429, a 5xx status or a lost connection, from 0 to 100.
      - The first pause is 0.2 seconds and each later one doubles, up to 10 seconds. If the API server asks for a longer
        pause with C(Retry-After), that is honoured up to 60 seconds. Each pause is up to a quarter longer, at random.
    type: int
    default: 4
"""

    CONTROLLER_FILES = r"""
options:
  controller_files:
    description: Do not set this. The collection uses it to send a task the files that it found on the controller.
    type: dict
    suboptions:
      src:
        description: The files of manifests.
        type: list
        elements: dict
        suboptions:
          position:
            description: Which path of C(src) the file belongs to.
            type: int
          name:
            description: The file's name, if that path is a folder.
            type: str
          content:
            description: The file's content.
            type: str
          is_vaulted:
            description: Whether the file was vaulted.
            type: bool
      folders:
        description: The entries of the folders.
        type: dict
      kubeconfig:
        description: The kubeconfig.
        type: str
"""
