vcl 4.1;

backend nas {
    .host = "{{.NAS}}";
    .first_byte_timeout = {{.TimeoutMs}}ms;
}

sub vcl_recv {
    set req.url = regsub(req.url, "^/truenas", "");
    unset req.http.Authorization;
    # Varnish's own modules cannot hash a body, so listdir is not cached.
    if (req.method == "POST") {
        return (pass);
    }
    set req.http.X-Coding = "identity";
    if (req.http.Accept-Encoding ~ "gzip") {
        set req.http.X-Coding = "gzip";
    }
    return (hash);
}

# Each coding is its own object, so that no hit has to decompress.
sub vcl_hash {
    hash_data(req.http.X-Coding);
    hash_data(req.http.X-Cache-Key);
}

sub vcl_backend_fetch {
    set bereq.http.Authorization = "Bearer {{.Key}}";
    unset bereq.http.Accept-Encoding;
}

sub vcl_backend_response {
    set beresp.do_gzip = bereq.http.X-Coding == "gzip";
    set beresp.ttl = {{.Fresh}}s;
    set beresp.grace = {{.Grace}}s;
}
