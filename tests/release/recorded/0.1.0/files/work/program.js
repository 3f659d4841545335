log("start");
return await tools.call("mcp_local_echo", {text: "hi"});
