#include "launch/redirect.h"

#include <arpa/inet.h>
#include <errno.h>
#include <libmnl/libmnl.h>
#include <libnftnl/chain.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <libnftnl/table.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <unistd.h>

#include "base/util.h"
#include "sandbox/egress.h"

#define TABLE "sbx"
#define CHAIN "output"
#define NAT_PRIORITY (-100)
#define IP_PROTOCOL_OFFSET 9
#define IP_DESTINATION_OFFSET 16
#define PORT_OFFSET 2

static struct nlmsghdr *begin(struct mnl_nlmsg_batch *batch, uint16_t type, uint16_t flags)
{
	return nftnl_nlmsg_build_hdr(mnl_nlmsg_batch_current(batch), type, NFPROTO_IPV4,
				     NLM_F_CREATE | flags, 0);
}

static void add_chain(struct mnl_nlmsg_batch *batch)
{
	struct nftnl_table *table = nftnl_table_alloc();
	struct nftnl_chain *chain = nftnl_chain_alloc();

	nftnl_table_set_str(table, NFTNL_TABLE_NAME, TABLE);
	nftnl_table_nlmsg_build_payload(begin(batch, NFT_MSG_NEWTABLE, 0), table);
	mnl_nlmsg_batch_next(batch);
	nftnl_chain_set_str(chain, NFTNL_CHAIN_TABLE, TABLE);
	nftnl_chain_set_str(chain, NFTNL_CHAIN_NAME, CHAIN);
	nftnl_chain_set_str(chain, NFTNL_CHAIN_TYPE, "nat");
	nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, NF_INET_LOCAL_OUT);
	nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, NAT_PRIORITY);
	nftnl_chain_nlmsg_build_payload(begin(batch, NFT_MSG_NEWCHAIN, 0), chain);
	mnl_nlmsg_batch_next(batch);
	nftnl_table_free(table);
	nftnl_chain_free(chain);
}

static struct nftnl_expr *add_expression(struct nftnl_rule *rule, const char *name)
{
	struct nftnl_expr *expression = nftnl_expr_alloc(name);

	nftnl_rule_add_expr(rule, expression);
	return expression;
}

/* Adds a condition: these bytes of a header have this value. */
static struct nftnl_rule *when(struct nftnl_rule *rule, uint32_t header, uint32_t offset,
			       const void *value, uint32_t size)
{
	struct nftnl_expr *load = add_expression(rule, "payload"),
			  *compare = add_expression(rule, "cmp");

	nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_BASE, header);
	nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_OFFSET, offset);
	nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_LEN, size);
	nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_DREG, NFT_REG_1);
	nftnl_expr_set_u32(compare, NFTNL_EXPR_CMP_SREG, NFT_REG_1);
	nftnl_expr_set_u32(compare, NFTNL_EXPR_CMP_OP, NFT_CMP_EQ);
	nftnl_expr_set(compare, NFTNL_EXPR_CMP_DATA, value, size);
	return rule;
}

static struct nftnl_rule *when_ip(uint32_t offset, const void *value, uint32_t size)
{
	return when(nftnl_rule_alloc(), NFT_PAYLOAD_NETWORK_HEADER, offset, value, size);
}

static struct nftnl_rule *with_verdict(struct nftnl_rule *rule, uint32_t verdict)
{
	struct nftnl_expr *decide = add_expression(rule, "immediate");

	nftnl_expr_set_u32(decide, NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT);
	nftnl_expr_set_u32(decide, NFTNL_EXPR_IMM_VERDICT, verdict);
	return rule;
}

static struct nftnl_rule *with_redirect(struct nftnl_rule *rule)
{
	struct nftnl_expr *port = add_expression(rule, "immediate");

	nftnl_expr_set_u32(port, NFTNL_EXPR_IMM_DREG, NFT_REG_1);
	nftnl_expr_set_u16(port, NFTNL_EXPR_IMM_DATA, htons(EGRESS_PORT));
	nftnl_expr_set_u32(add_expression(rule, "redir"), NFTNL_EXPR_REDIR_REG_PROTO_MIN,
			   NFT_REG_1);
	return rule;
}

static void add_rules(struct mnl_nlmsg_batch *batch)
{
	const uint8_t loopback = IN_LOOPBACKNET, tcp = IPPROTO_TCP, udp = IPPROTO_UDP;
	const uint16_t dns = htons(53);
	const in_addr_t own = inet_addr(EGRESS_OWN_ADDRESS);
	struct nftnl_rule *rules[] = {
		with_verdict(when_ip(IP_DESTINATION_OFFSET, &loopback, 1), NF_ACCEPT),
		with_verdict(when_ip(IP_DESTINATION_OFFSET, &own, sizeof(own)), NF_ACCEPT),
		with_redirect(when_ip(IP_PROTOCOL_OFFSET, &tcp, 1)),
		with_redirect(when(when_ip(IP_PROTOCOL_OFFSET, &udp, 1),
				   NFT_PAYLOAD_TRANSPORT_HEADER, PORT_OFFSET, &dns, sizeof(dns))),
		with_verdict(nftnl_rule_alloc(), NF_DROP),
	};

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		nftnl_rule_set_str(rules[i], NFTNL_RULE_TABLE, TABLE);
		nftnl_rule_set_str(rules[i], NFTNL_RULE_CHAIN, CHAIN);
		nftnl_rule_nlmsg_build_payload(begin(batch, NFT_MSG_NEWRULE, NLM_F_APPEND),
					       rules[i]);
		mnl_nlmsg_batch_next(batch);
		nftnl_rule_free(rules[i]);
	}
}

/* The kernel handles the batch within send(), and answers only if something failed. */
int redirect_install(void)
{
	_Alignas(struct nlmsghdr) char buffer[8 * KIB] = "";
	cleanup_close int fd =
		socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_NETFILTER);
	struct mnl_nlmsg_batch *batch;
	ssize_t size;

	if (fd < 0)
		return -1;
	batch = mnl_nlmsg_batch_start(buffer, sizeof(buffer) / 2);
	nftnl_batch_begin(mnl_nlmsg_batch_current(batch), 0);
	mnl_nlmsg_batch_next(batch);
	add_chain(batch);
	add_rules(batch);
	nftnl_batch_end(mnl_nlmsg_batch_current(batch), 0);
	mnl_nlmsg_batch_next(batch);
	size = send(fd, buffer, mnl_nlmsg_batch_size(batch), 0);
	mnl_nlmsg_batch_stop(batch);
	if (size < 0)
		return -1;
	size = recv(fd, buffer, sizeof(buffer), 0);
	return size < 0 ? 0 : mnl_cb_run(buffer, (size_t)size, 0, 0, NULL, NULL) < 0 ? -1 : 0;
}
