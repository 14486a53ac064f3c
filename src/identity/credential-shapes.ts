/** How providers' keys and tokens begin. These catch one that is quoted in part, or that is a gateway's and not ours. */
export const CREDENTIAL_SHAPES = /\b(sk-|eyJ|gh[opsu]_|xai-)[\w.*-]{8,}|\bBearer \S+/g;
